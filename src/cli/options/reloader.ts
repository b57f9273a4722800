import type { AnnotationKeys, SourceKindKeys } from "../../core/model/policy.ts";
import { defaultKeys } from "../../core/selection/keys.ts";
import { ParseError, quote } from "../../util/errors.ts";
import { type Option, optional, type Values } from "./option.ts";

function parseKey(text: string): string {
  if (/^([a-z0-9][-a-z0-9.]{0,252}\/)?[a-z0-9][-\w.]{0,62}$/i.test(text)) return text;
  throw new ParseError(`${quote(text)} is not the key of an annotation, such as example.com/reload`);
}

function renaming(key: string): Option<string | undefined> {
  return optional("KEY", parseKey, `Instead of ${key}`);
}

const { ConfigMap, Secret } = defaultKeys.perKind;

export const reloader = {
  title: "Annotation keys",
  options: {
    autoAnnotation: renaming(defaultKeys.auto),
    configmapAutoAnnotation: renaming(ConfigMap.auto),
    secretAutoAnnotation: renaming(Secret.auto),
    configmapAnnotation: renaming(ConfigMap.named),
    secretAnnotation: renaming(Secret.named),
    autoSearchAnnotation: renaming(defaultKeys.search),
    searchMatchAnnotation: renaming(defaultKeys.match),
    ignoreAnnotation: renaming(defaultKeys.ignore),
    pauseDeploymentAnnotation: renaming(defaultKeys.pausePeriod),
  },
};

/** As in Reloader, a renamed key replaces the default one. */
export function annotationKeysOf(options: Partial<Values<typeof reloader>>): AnnotationKeys {
  const renamed = (keys: SourceKindKeys, auto = keys.auto, named = keys.named): SourceKindKeys => ({
    ...keys,
    auto,
    named,
  });
  return {
    ...defaultKeys,
    auto: options.autoAnnotation ?? defaultKeys.auto,
    search: options.autoSearchAnnotation ?? defaultKeys.search,
    match: options.searchMatchAnnotation ?? defaultKeys.match,
    ignore: options.ignoreAnnotation ?? defaultKeys.ignore,
    pausePeriod: options.pauseDeploymentAnnotation ?? defaultKeys.pausePeriod,
    perKind: {
      ...defaultKeys.perKind,
      ConfigMap: renamed(ConfigMap, options.configmapAutoAnnotation, options.configmapAnnotation),
      Secret: renamed(Secret, options.secretAutoAnnotation, options.secretAnnotation),
    },
  };
}
