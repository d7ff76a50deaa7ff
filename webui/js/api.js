// The plugin's routes, and saving what they answer as a file.
import { fetchApi } from "/js/api.js";

export async function send(route, body) {
  const json = { headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const request = { method: "POST", credentials: "same-origin", ...(body instanceof FormData ? { body } : json) };
  const response = await fetchApi(`/api/plugins/memory_hardening/${route}`, request).catch(() => {
    throw new Error("Agent Zero does not answer.");
  });
  if (!response?.ok) throw new Error(`Agent Zero refused the request (${response?.status ?? "log in again"}). See its console.`);
  return response;
}

export async function answerOf(response) {
  const answer = await response.json();
  if (!answer.ok) throw Object.assign(new Error(answer.error), { answer });
  return answer;
}

export const post = async (route, body = {}) => answerOf(await send(route, body));

export function download(name, parts) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob(parts)) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
