import type { PinsRead } from "../pins.ts";

/**
 * The pins and versions as they were last read. They are read again after each write, after another holder's turn at
 * the Lease, and for the whole scope. Another install may write a table at any time, which its resourceVersion shows
 * at the next write.
 */
export class PinCache {
  #whole: Promise<PinsRead> | undefined;
  /** The namespaces that have been read, or forgotten, since the whole scope was. */
  readonly #since = new Map<string, Promise<PinsRead> | undefined>();
  #whyUnenforced: string | undefined;

  /** A pass changes what it gets as it writes, and so does one that only looks. So each gets a copy. */
  async read(
    namespaces: readonly string[] | undefined,
    live: (namespaces?: readonly string[]) => Promise<PinsRead>,
  ): Promise<PinsRead> {
    const missing = namespaces?.filter((namespace) => this.#readOf(namespace) === undefined);
    const fresh = missing?.length === 0 ? undefined : live(missing);
    if (!missing) {
      this.forget();
      this.#whole = fresh;
    }
    for (const namespace of missing ?? []) this.#since.set(namespace, fresh);
    const reads = new Map(namespaces?.map((namespace) => [namespace, this.#readOf(namespace)!]));

    try {
      const read = await fresh;
      if (read) this.#whyUnenforced = read.whyUnenforced;
      if (!namespaces) for (const each of [...read!.tables.keys(), ...read!.versions.keys()]) reads.set(each, fresh!);
    } catch (error) {
      this.forget();
      throw error;
    }

    const copy: PinsRead = { tables: new Map(), versions: new Map(), whyUnenforced: this.#whyUnenforced };
    for (const [namespace, read] of reads) {
      const { tables, versions } = await read;
      if (tables.has(namespace)) copy.tables.set(namespace, tables.get(namespace)!);
      copy.versions.set(namespace, new Set(versions.get(namespace)));
    }
    return copy;
  }

  /** Of one namespace, or of all. */
  forget(namespace?: string): void {
    if (namespace !== undefined) return void this.#since.set(namespace, undefined);
    this.#whole = undefined;
    this.#since.clear();
  }

  #readOf(namespace: string): Promise<PinsRead> | undefined {
    return this.#since.has(namespace) ? this.#since.get(namespace) : this.#whole;
  }
}
