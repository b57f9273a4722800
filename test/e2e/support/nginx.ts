import { nginxImage } from "../harness/images.ts";

const temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path /tmp/${name};`);

/** The config of an nginx that serves TLS on port 8443, and answers every request by this directive. */
export function nginxConf(directive: string): string {
  return `
daemon off; pid /tmp/nginx.pid;
events {}
http {
  access_log off; ${temporary.join(" ")}
  server { listen 8443 ssl; ssl_certificate /tls/tls.crt; ssl_certificate_key /tls/tls.key; location / { ${directive}; } }
}`;
}

export const nginxContainer = {
  image: nginxImage,
  command: ["nginx", "-e", "stderr", "-c", "/conf/nginx.conf"],
  securityContext: { runAsUser: 1000 },
  volumeMounts: ["conf", "tls", "tmp"].map((name) => ({ name, mountPath: `/${name}` })),
};

/** They need the ConfigMap `conf` and the Secret `tls`. */
export const nginxVolumes = [
  { name: "conf", configMap: { name: "conf" } },
  { name: "tls", secret: { secretName: "tls" } },
  { name: "tmp", emptyDir: {} },
];
