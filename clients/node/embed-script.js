// Puts the plain-SQL edition into the package: as a file for migrations, and as a module, since a
// bundle or a browser has no files to read.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";

const PLACE = "-- The build puts the plain-SQL edition here.\n";

const script = readdirSync("../../portable")
  .filter((name) => name.endsWith(".sql"))
  .sort()
  .map((name) => readFileSync(`../../portable/${name}`, "utf8"))
  .join("");
const sql = readFileSync("../install.sql", "utf8").replace(PLACE, () => script);

writeFileSync("install.sql", sql);
writeFileSync(
  "src/install-sql.ts",
  `/** One statement that installs or updates whichever edition the server allows. */
export const installSql: string = ${JSON.stringify(sql)};
`,
);
