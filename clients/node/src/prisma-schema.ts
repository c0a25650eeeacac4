// Reads what Prisma's client knows only from the text of its schema: enums, lists and attributes.

export interface Declaration {
  name: string;
  type: string;
  isList: boolean;
  isOptional: boolean;
  /** The rest of its line, with a number in place of each string. */
  attributes: string;
  dbName: string;
  /** Alone or with others. */
  isUnique: boolean;
}

export interface Block {
  kind: string;
  dbName: string;
  schema: string | undefined;
  members: Declaration[];
}

const STRING = /"(?:[^"\\\n]|\\.)*"/;
const STRING_OR_COMMENT = new RegExp(`(${STRING.source})|//.*|/\\*[^]*?\\*/`, "g");

export function readSchema(text: string): Map<string, Block> {
  // Each string is set aside for its number, so that its braces and its @ signs mean nothing.
  const strings: string[] = [];
  const bare = text.replace(STRING_OR_COMMENT, (_, string) =>
    string ? `"${strings.push(string) - 1}"` : "",
  );
  const argument = (attribute: string, within: string): string | undefined => {
    const found = new RegExp(`(?<!@)${attribute}\\(\\s*(?:name:\\s*)?"(\\d+)"`).exec(within);
    return found ? JSON.parse(strings[Number(found[1])] ?? "") : undefined;
  };

  const blocks = new Map<string, Block>();
  const BLOCK = /^\s*(model|view|enum)\s+(\S+?)\s*\{([^}]*)\}/gm;
  const MEMBER = /^[ \t]*([^\s@]+)[ \t]*([^\s@?[]*)(\[\]|\?)?(.*)/gm;
  for (const [, kind = "", blockName = "", body = ""] of bare.matchAll(BLOCK)) {
    const inKeys = [...body.matchAll(/@@(?:id|unique)\([^[]*\[([^\]]*)/g)].flatMap(
      ([, list = ""]) => list.replace(/\([^)]*\)/g, "").split(/[\s,]+/),
    );
    const members = [...body.matchAll(MEMBER)].map(
      ([, name = "", type = "", modifier, attributes = ""]) => ({
        name,
        type,
        isList: modifier === "[]",
        isOptional: modifier === "?",
        attributes,
        dbName: argument("@map", attributes) ?? name,
        isUnique: /@(id|unique)\b/.test(attributes) || inKeys.includes(name),
      }),
    );
    const dbName = argument("@@map", body) ?? blockName;
    blocks.set(blockName, { kind, dbName, schema: argument("@@schema", body), members });
  }
  return blocks;
}
