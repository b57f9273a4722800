import { isUtf8 } from "node:buffer";

/** A file's text, and the way back to its bytes: `encode(text)` gives exactly what was read. */
export interface Decoded {
  text: string;
  encode: (text: string) => Buffer;
}

type Encoding = "utf8" | "utf16le" | "utf16be" | "latin1";

const byteOrderMark = "\uFEFF";

export function decode(bytes: Buffer): Decoded {
  const encoding = encodingOf(bytes);
  const whole = encoding === "utf16be" ? Buffer.from(bytes).swap16().toString("utf16le") : bytes.toString(encoding);
  const mark = whole.startsWith(byteOrderMark) ? byteOrderMark : "";
  return {
    text: whole.slice(mark.length),
    encode: (text) =>
      encoding === "utf16be" ? Buffer.from(mark + text, "utf16le").swap16() : Buffer.from(mark + text, encoding),
  };
}

/** As the YAML specification tells them apart: by the mark, else by where the first character's zero byte falls. */
function encodingOf(bytes: Buffer): Encoding {
  const [first, second] = bytes;
  if (bytes.length % 2 === 0) {
    if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return "utf16le";
    if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return "utf16be";
  }
  // kubectl accepts a stray Windows-1252 byte. Latin-1 carries any byte there and back unchanged.
  return isUtf8(bytes) ? "utf8" : "latin1";
}

export function lineEndOf(text: string): string {
  return /\r\n|\n|\r/.exec(text)?.[0] ?? "\n";
}
