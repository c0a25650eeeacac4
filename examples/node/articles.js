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

async function saveArticle(externalKey, slug, title) {
  const { rows } = await transaction((client) =>
    client.query("SELECT * FROM upsert_article_either_key($1, $2, $3)", [externalKey, slug, title]),
  );
  return rows[0];
}

async function saveSetting(scope, kind, key, value) {
  const { rows } = await transaction((client) =>
    client.query("SELECT merge_config_key($1, $2, $3, $4) AS document", [
      scope,
      kind,
      key,
      JSON.stringify(value),
    ]),
  );
  return rows[0].document;
}

async function importArticles(articles) {
  const { rows } = await transaction(async (client) => {
    // LOCAL, so that the setting does not stay on a pooled connection.
    await client.query("SET LOCAL article_upsert.progress_interval = 0");
    // Without JSON.stringify, pg would send a PostgreSQL array. The id column is text, whereas a
    // big id inside the JSON record would be rounded.
    return client.query(
      `SELECT action, id, error
       FROM upsert_rows('articles', $1, '{external_key,slug}', max_rejects => 10)`,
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
