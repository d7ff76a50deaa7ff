const token = fetch("/api/csrf_token").then(async (response) => (await response.json()).token);

export async function fetchApi(url, request) {
  return fetch(url, { ...request, headers: { ...request.headers, "X-CSRF-Token": await token } });
}
