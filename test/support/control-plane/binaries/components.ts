export type BinaryName = "etcd" | "kube-apiserver" | "kube-controller-manager" | "kubectl" | "kustomize" | "helm";

/** Absolute paths. */
export type Binaries = Record<BinaryName, string>;

/** Programs that are found and installed together, so that their versions match. */
export interface Component {
  condaPackage: string;
  condaVersion: string;
  programs: BinaryName[];
}

// conda-forge has no etcd newer than 3.4.
export const components: Component[] = [
  { condaPackage: "etcd", condaVersion: "3.4", programs: ["etcd"] },
  { condaPackage: "kubernetes-server", condaVersion: "1.34", programs: ["kube-apiserver", "kube-controller-manager"] },
  { condaPackage: "kubernetes-client", condaVersion: "1.34", programs: ["kubectl"] },
  { condaPackage: "kustomize", condaVersion: "5.8", programs: ["kustomize"] },
  { condaPackage: "kubernetes-helm", condaVersion: "4.2", programs: ["helm"] },
];

export function condaSpec({ condaPackage, condaVersion }: Component): string {
  return `${condaPackage}=${condaVersion}`;
}
