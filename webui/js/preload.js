// Imported when the sidebar's menu opens, so that the page's first view need not wait for thirty small files.
import { importComponent } from "/js/components.js";
import "./main.js";

// The host keeps the text of each component that it has imported.
for (const part of ["status", "chart", "features", "fields", "dialog"]) {
  importComponent(`/plugins/memory_hardening/webui/parts/${part}.html`, document.createElement("div"));
}
