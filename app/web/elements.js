// Finding and making elements. Text goes in as `textContent`, so it is never read as markup.

export const byId = (id) => document.getElementById(id);
export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

export function listItem(...children) {
  const item = element("li");
  item.append(...children);
  return item;
}
