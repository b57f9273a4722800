/**
 * The command line that runs `command` in private mount and PID namespaces, and any `others`. When it or this process
 * ends, even by SIGKILL, the kernel ends every process inside and drops every mount that they made.
 */
export function isolated(others: string[], command: string[]): string[] {
  const unshare = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", ...others];
  return ["setpriv", "--pdeathsig=KILL", ...unshare, "--", ...command];
}
