"use strict";
// Making and finding elements. Strings become text nodes, so no name is ever read as markup.
const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const parsed = (block) => block && JSON.parse(block.textContent);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Every second part is code.
const withCode = (parts) => parts.map((part, place) => (place % 2 ? element("code", {}, part) : part));
// Only for text that is wholly vidcheck's own. A path or a loader's message keeps its backticks.
const prose = (text) => withCode(text.split(/`([^`]+)`/));

async function copyCommand(button) {
  const code = button.parentNode.querySelector("code");
  getSelection().selectAllChildren(code);
  // The clipboard API is absent on a page served over plain HTTP.
  const copied = await navigator.clipboard?.writeText(code.textContent).then(() => true, () => false);
  button.textContent = copied || document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
}
