// npm install && node articles.js    (connects through the PG* variables)
import pg from "pg";

const pool = new pg.Pool();

class ArticleKeyConflict extends Error {
  code = "ARTICLE_KEY_CONFLICT";
}

// A lost race (40001) spoils the whole transaction, so all of it runs again.
async function transaction(work) {
  const client = await pool.connect();
  try {
    for (let attempt = 1; ; attempt++) {
      try {
        await client.query("BEGIN ISOLATION LEVEL REPEATABLE READ");
        const result = await work(client);
        await client.query("COMMIT");
        return result;
      } catch (error) {
        await client.query("ROLLBACK");
        if (error.code === "23U01") throw new ArticleKeyConflict(error.detail, { cause: error });
        if (error.code !== "40001" || attempt === 5) throw error;
      }
    }
  } finally {
    client.release();
  }
}

// A typed row: a Buffer or a Date would arrive intact too, which it does not through JSON.
async function saveArticle(externalKey, slug, title) {
  const { rows } = await transaction((client) =>
    client.query(
      `SELECT action, (new).*
       FROM (SELECT $1::text AS external_key, $2::text AS slug, $3::text AS title) AS q,
            upsert(NULL::articles, q, '{external_key,slug}')`,
      [externalKey, slug, title],
    ),
  );
  return rows[0];
}

async function saveSetting(scope, kind, key, value) {
  const { rows } = await transaction((client) =>
    client.query(
      `SELECT (new).value
       FROM upsert(NULL::school_configs, $1::jsonb, '{"scope,kind"}',
                   '{"columns": {"value": "merge_shallow"}}')`,
      [JSON.stringify({ scope, kind, value: { [key]: value } })],
    ),
  );
  return rows[0].value;
}

async function importArticles(articles) {
  const { rows } = await transaction(async (client) => {
    // LOCAL, so that the setting does not stay on a pooled connection.
    await client.query("SET LOCAL article_upsert.progress_interval = 0");
    // Without JSON.stringify, pg would send a PostgreSQL array.
    return client.query(
      `SELECT action, (new).id, error
       FROM upsert(NULL::articles, $1::jsonb, '{external_key,slug}', '{"max_rejects": 10}')`,
      [JSON.stringify(articles)],
    );
  });
  return rows;
}

const article = await saveArticle("feed-101", "blue-revised", "Blue notes, revised");
console.log(article.action, article.id);

try {
  await saveArticle("feed-101", "green-notes", "Blue or green");
} catch (error) {
  if (error.code !== "ARTICLE_KEY_CONFLICT") throw error;
  console.log(`${error.code}: ${error.message}`);
}

const results = await importArticles([
  { external_key: "feed-303", slug: "amber-notes", title: "Amber notes" },
  { external_key: "feed-303", slug: "green-notes", title: "Amber or green" },
]);
for (const { action, id, error } of results) console.log(action, error ? error.code : id);

await Promise.all([
  saveSetting("school", "display_settings", "assignmentDeadlineFormat", "date"),
  saveSetting("school", "display_settings", "signageDesign", ["dark", "wide"]),
]);

await pool.end();
