// The defaults that Prisma's client computes, and that its migrations leave out of the table.

const BASE_36 = "0123456789abcdefghijklmnopqrstuvwxyz";
const CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
const URL_SAFE = `${BASE_36}${BASE_36.slice(10).toUpperCase()}_-`;

function random(alphabet: string, length: number): string {
  const numbers = crypto.getRandomValues(new Uint32Array(length));
  return Array.from(numbers, (number) => alphabet[number % alphabet.length]).join("");
}

function clock(alphabet: string, length: number): string {
  const digits = Date.now().toString(alphabet.length).padStart(length, "0");
  return Array.from(digits, (digit) => alphabet[BASE_36.indexOf(digit)]).join("");
}

function uuid7(): string {
  const time = Date.now().toString(16).padStart(12, "0");
  return `${time.slice(0, 8)}-${time.slice(8)}-7${crypto.randomUUID().slice(15)}`;
}

/** Returns the function that makes a field's default, unless that is the database's job. */
export function defaultOf(attributes: string): (() => unknown) | undefined {
  const [, name, number] = /@default\(\s*(?:value:\s*)?(\w+)\(\s*(\d*)\s*\)/.exec(attributes) ?? [];
  switch (name) {
    case "uuid":
      return number === "7" ? uuid7 : () => crypto.randomUUID();
    case "cuid":
      return number === "2"
        ? () => random(BASE_36.slice(10), 1) + random(BASE_36, 23)
        : () => `c${clock(BASE_36, 8)}${random(BASE_36, 16)}`;
    case "ulid":
      return () => clock(CROCKFORD, 10) + random(CROCKFORD, 16);
    case "nanoid":
      return () => random(URL_SAFE, Number(number || 21));
    // The column has this default too, but there it is in the session's zone, and not in UTC.
    case "now":
      return () => new Date();
    default:
      return undefined;
  }
}
