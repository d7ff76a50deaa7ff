import Alpine from "/vendor/alpine.js";
import { fetchApi } from "./api.js";

async function fill(element) {
  const html = await (await fetch(element.getAttribute("path"))).text();
  const parsed = new DOMParser().parseFromString(html, "text/html");
  await Promise.all([...parsed.scripts].map((script) => import(script.src)));
  element.append(...parsed.querySelectorAll("link"), ...parsed.body.childNodes);
}

const filled = new WeakSet();
new MutationObserver(() => {
  for (const element of document.querySelectorAll("x-component")) {
    if (!filled.has(element) && filled.add(element)) fill(element);
  }
}).observe(document.body, { childList: true, subtree: true });

Alpine.directive("destroy", (_, { expression }, { evaluateLater, cleanup }) => {
  const run = evaluateLater(expression);
  cleanup(() => run());
});

Alpine.store("frame", {
  async open(plugin_name) {
    const ask = async (request) => {
      const body = JSON.stringify({ plugin_name, project_name: "", ...request });
      return (await fetchApi("/api/plugins", { method: "POST", headers: { "Content-Type": "application/json" }, body })).json();
    };
    const { data, error } = await ask({ action: "get_config" });
    return {
      settings: data ?? {},
      error,
      projectName: "",
      agentProfileKey: "",
      async save() {
        await ask({ action: "save_config", settings: this.settings });
        dispatchEvent(new Event("closed"));
      },
    };
  },
});

globalThis.Alpine = Alpine;
Alpine.start();
