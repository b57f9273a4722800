// `npm run demo:picture` runs the demo, and draws its last command and that command's output for the README.
import { writeFileSync } from "node:fs";
import { stripVTControlCharacters } from "node:util";
import { inProject } from "../files.ts";

const columns = 110;
const [letterWidth, lineHeight, margin] = [8.5, 20, 20];

/** By the number in the terminal's escape sequence. Any other sequence ends a style. */
const styles: Record<string, string> = {
  1: 'font-weight="bold"',
  2: 'fill="#8b949e"',
  31: 'fill="#ff7b72"',
  32: 'fill="#7ee787"',
  33: 'fill="#e3b341"',
  36: 'fill="#79c0ff"',
};

async function demoOnTerminal(): Promise<string> {
  let output = "";
  const write = (text: string): boolean => ((output += text), true);
  Object.assign(process.stdout, { isTTY: true, columns, write });
  await import("./main.ts");
  return output;
}

function spansOf(line: string): string {
  const escaped = line.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  const [plain, ...styled] = escaped.split("\x1b[");
  const spans = styled.map((part) => {
    const [, code, text] = /^(\d+)m(.*)/.exec(part)!;
    return styles[code!] ? `<tspan ${styles[code!]}>${text}</tspan>` : text;
  });
  return plain + spans.join("");
}

function svgOf(lines: string[]): string {
  const width = Math.max(...lines.map((line) => stripVTControlCharacters(line).length)) * letterWidth + 2 * margin;
  const height = lines.length * lineHeight + 2 * margin;
  const texts = lines.map(
    (line, index) =>
      `<text x="${margin}" y="${margin + 15 + index * lineHeight}" xml:space="preserve">${spansOf(line)}</text>`,
  );
  return `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}">
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
<g font-family="Menlo, Consolas, 'DejaVu Sans Mono', monospace" font-size="14" fill="#e6edf3">
${texts.join("\n")}
</g>
</svg>
`;
}

const output = await demoOnTerminal();
const lastCommand = output.slice(output.lastIndexOf("$ restamp"), output.lastIndexOf("The control plane is stopped"));
writeFileSync(inProject("docs/demo.svg"), svgOf(lastCommand.trimEnd().split("\n")));
