import {
  Composer,
  type CST,
  type Document,
  type DocumentOptions,
  Lexer,
  type ParseOptions,
  Parser,
  type SchemaOptions,
} from "yaml";

/** What this file relies on inside the lexer. The tests fail if an upgrade moves it. */
interface LexerInternals {
  indentNext: number;
  parseFlowCollection(): Generator<string, unknown>;
  parseQuotedScalar(): Generator<string, unknown>;
}

/**
 * Kubernetes' parser accepts YAML that the specification does not, and repositories have it: lines of a quoted string
 * or of `[...]` that are indented no further than their key, a comment with no space before it, and `\'`.
 */
export function parseLeniently(
  source: string,
  options: ParseOptions & DocumentOptions & SchemaOptions,
): Document.Parsed[] {
  const lexer = new Lexer();
  const internals = lexer as unknown as LexerInternals;
  for (const method of ["parseFlowCollection", "parseQuotedScalar"] as const) {
    const strict = internals[method].bind(lexer);
    internals[method] = function* () {
      const { indentNext } = internals;
      internals.indentNext = 0;
      const next: unknown = yield* strict();
      internals.indentNext = indentNext;
      return next;
    };
  }

  function* tokens(): Generator<CST.Token> {
    const parser = new Parser();
    for (const lexeme of lexer.lex(source)) yield* parser.next(lexeme);
    yield* parser.end();
  }
  const documents = [...new Composer(options).compose(tokens())];
  for (const document of documents) {
    document.errors = document.errors.filter(
      ({ message }) => !/^Comments must be separated|sequence \\'$/.test(message),
    );
  }
  return documents;
}
