// A setting's value as the text of its input, and back. Text that does not fit is kept, for the server to judge.
const OFF = ["false", "0", "no", "off", "n", "f"];

export const isOn = (value) => !OFF.includes(String(value).trim().toLowerCase());

export function toText(value) {
  if (Array.isArray(value)) {
    const plain = value.every((item) => typeof item === "string" && !item.includes(","));
    return plain ? value.join(", ") : JSON.stringify(value);
  }
  return value && typeof value === "object" ? JSON.stringify(value, null, 2) : String(value ?? "");
}

export function fromInput(control, input) {
  if (!["number", "list", "mapping"].includes(control)) return input;
  const text = input.trim();
  if (control === "list" && !text.startsWith("[")) return text.split(",").map((item) => item.trim()).filter(Boolean);
  if (!text) return control === "number" ? null : {};
  try {
    const value = JSON.parse(text);
    return (control === "number" ? Number.isFinite(value) : typeof value === "object") ? value : text;
  } catch {
    return text;
  }
}

/** Whatever the order of a mapping's keys. */
export function isSame(one, other) {
  if (!(one && other && typeof one === "object" && typeof other === "object")) return (one ?? null) === (other ?? null);
  const keys = Object.keys(one);
  return keys.length === Object.keys(other).length && keys.every((key) => key in other && isSame(one[key], other[key]));
}
