// Completion scripts, made from the tables of commands and options. They complete words, and ask no cluster.

export const shells = ["bash", "zsh", "fish"] as const;

/** The flags of each command. */
export type Words = [command: string, flags: string[]][];

export function completionScript(shell: (typeof shells)[number], words: Words): string {
  const names = words.map(([name]) => name).join(" ");
  if (shell === "fish") {
    const flags = words.map(
      ([name, some]) =>
        `complete -c restamp -n "__fish_seen_subcommand_from ${name}" ${some.map((flag) => `-l ${flag.slice(2)}`).join(" ")}`,
    );
    return [`complete -c restamp -f -n __fish_use_subcommand -a "${names}"`, ...flags, ""].join("\n");
  }
  return [
    ...(shell === "zsh" ? ["autoload -U +X bashcompinit && bashcompinit"] : []),
    "_restamp() {",
    `  local words="${names}"`,
    '  if [ "$COMP_CWORD" -gt 1 ]; then',
    '    case "${COMP_WORDS[1]}" in',
    ...words.map(([name, flags]) => `      ${name}) words="${flags.join(" ")}" ;;`),
    '      *) words="" ;;',
    "    esac",
    '    case "${COMP_WORDS[COMP_CWORD]}" in -*) ;; *) words="" ;; esac',
    "  fi",
    '  COMPREPLY=($(compgen -W "$words" -- "${COMP_WORDS[COMP_CWORD]}"))',
    "}",
    "complete -o default -F _restamp restamp",
    "",
  ].join("\n");
}
