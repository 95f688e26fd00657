// Node 20 has no support of its own for HTTPS_PROXY.

import http from "node:http";
import https from "node:https";
import { BlockList, isIP, type Socket } from "node:net";
import tls from "node:tls";

/** The proxy that HTTPS_PROXY and NO_PROXY choose for a server. This machine is always reached directly. */
export function proxyFor(server: URL, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  const proxy = (env.HTTPS_PROXY || env.https_proxy)?.trim();
  const exempt = `localhost,127.0.0.0/8,::1,${env.NO_PROXY || env.no_proxy || ""}`.toLowerCase().split(/[\s,]+/);
  if (server.protocol !== "https:" || !proxy || exempt.some((entry) => covers(entry, server))) return undefined;
  const address = proxy.includes("://") ? proxy : `http://${proxy}`;
  if (!/^https?:/i.test(address) || !URL.canParse(address)) {
    throw new TypeError("HTTPS_PROXY is not the URL of an HTTP proxy, such as http://proxy.example.com:3128");
  }
  return new URL(address);
}

/** Opens a TLS connection to the server through the proxy, which sees neither the key nor the calls. */
export async function tunnel(proxy: URL, server: URL, timeout: number, signal?: AbortSignal): Promise<Socket> {
  const path = `${server.hostname}:${server.port || 443}`;
  const login = `${decodeURIComponent(proxy.username)}:${decodeURIComponent(proxy.password)}`;
  const headers = {
    host: path,
    ...(proxy.username && { "proxy-authorization": `Basic ${Buffer.from(login).toString("base64")}` }),
  };
  const socket = await new Promise<Socket>((resolve, reject) => {
    const options = { method: "CONNECT", path, headers, timeout, signal, agent: false, servername: nameOf(proxy) };
    const request = (proxy.protocol === "https:" ? https : http).request(proxy.origin, options);
    request.on("timeout", () => request.destroy(new Error(`the proxy ${proxy.host} does not answer`)));
    request.on("connect", ({ statusCode }, opened) => {
      if (statusCode === 200) return resolve(opened.setTimeout(0));
      opened.destroy();
      reject(new Error(`the proxy ${proxy.host} answered ${statusCode}`));
    });
    request.on("error", reject).end();
  });
  return tls.connect({ socket, host: hostOf(server), servername: nameOf(server) }).setTimeout(timeout);
}

/** Whether an entry of NO_PROXY names the server: `*`, a domain with or without a port, an address or a range. */
function covers(entry: string, server: URL): boolean {
  const host = hostOf(server);
  const [network = "", bits] = entry.split("/");
  if (isIP(network) && isIP(network) === isIP(host)) {
    const [family, all] = isIP(host) === 6 ? (["ipv6", 128] as const) : (["ipv4", 32] as const);
    const range = new BlockList();
    range.addSubnet(network, Math.min(Number(bits ?? all) || 0, all), family);
    return range.check(host, family);
  }
  const domain = entry.replace(/^\*?\./, "");
  const names = [server.hostname, `${server.hostname}:${server.port || 443}`];
  return entry === "*" || (domain !== "" && names.some((name) => `.${name}`.endsWith(`.${domain}`)));
}

function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

function nameOf(url: URL): string {
  return isIP(hostOf(url)) ? "" : url.hostname;
}
