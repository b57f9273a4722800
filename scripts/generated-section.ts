/** Replaces what a Markdown page has between the comments `<!-- NAME: … -->` and `<!-- end of NAME -->`. */
export function withSection(page: string, name: string, text: string): string {
  const section = new RegExp(`(?<=<!-- ${name}: .* -->\\n)[^]*?(?=<!-- end of ${name} -->)`);
  if (!section.test(page)) throw new Error(`The comments that mark the generated section "${name}" are missing`);
  // A replacement given as a string would have its `$` signs expanded.
  return page.replace(section, () => text);
}
