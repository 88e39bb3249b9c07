// JSON that comes back out as it went in. A number that JavaScript would respell, such as 1.0 or
// an id of 18 digits, stays raw.

const keepSpelling = (_, value, { source } = {}) => (typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value);
const sortKeys = (_, value) => (isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value);

export const isObject = (value) => value != null && Object.getPrototypeOf(value) === Object.prototype;
export const parseExactly = (text) => JSON.parse(text, keepSpelling);
export const same = (one, other) => JSON.stringify(one, sortKeys) === JSON.stringify(other, sortKeys);

export function copy(value) {
  if (Array.isArray(value)) return value.map(copy);
  return isObject(value) ? Object.fromEntries(Object.entries(value).map(([key, part]) => [key, copy(part)])) : value;
}
