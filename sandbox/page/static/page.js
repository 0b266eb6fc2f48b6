import { flash, h, sync } from "./dom.js";
import { drawGraph } from "./graph.js";
import { Slack } from "./slack.js";
import { Telegram } from "./telegram.js";

const STATES = { starting: "Starting…", running: "Running", killed: "Killed", failed: "Failed", gone: "sayso dev has stopped" };

const byId = (id) => document.getElementById(id);
let socket;
let offset = 0;
const send = (action) => socket.readyState === WebSocket.OPEN && socket.send(JSON.stringify(action));
const clients = { slack: new Slack("slack", send), telegram: new Telegram("telegram", send) };

function connect() {
  socket = new WebSocket(`ws://${location.host}/page/socket`);
  socket.onmessage = ({ data }) => {
    const frame = JSON.parse(data);
    if (frame.refusal) flash(byId("refusal"), frame.refusal);
    else render(frame);
  };
  socket.onclose = () => {
    showState("gone");
    setTimeout(connect, 2000);
  };
}

function render(frame) {
  const { bot, position } = frame;
  offset = frame.offset;
  showClock();
  showState(bot.state);
  Object.assign(byId("problem"), { textContent: bot.problem, hidden: !bot.problem });
  byId("model").textContent = bot.model
    ? `The answers come from a real model: ${bot.model}.`
    : "No real model: a scripted stand-in gives these answers. Set OPENAI_API_KEY and SAYSO_MODEL to use one.";
  sync(byId("starters"), frame.starters, starter);
  for (const [name, client] of Object.entries(clients)) client.update(frame[name], !bot.model);
  if (position) {
    sync(byId("graph"), [position], () => drawGraph(position.mermaid, position.next));
    sync(byId("pauses"), position.pauses, renderPause);
    const where = position.private ? `with ${position.chat[0].toUpperCase()}${position.chat.slice(1)}` : `in ${position.chat}`;
    const stands = position.next.length ? `stands at ${position.next.join(", ")}` : "waits for a message";
    byId("position").textContent = position.begun ? `The conversation ${where} ${stands}.` : `${bot.graph}, before any message.`;
  }
}

function starter({ title, text, hint, platform, person, chat, watch }) {
  const onclick = () => {
    const client = clients[platform];
    if (watch) clients[watch.platform].open(clients[watch.platform].person.id, watch.chat);
    client.open(person, chat);
    client.act({ do: "say", text });
    client.root.scrollIntoView({ block: "nearest", behavior: "smooth" });
    Object.assign(byId("hint"), { textContent: hint, hidden: !hint });
  };
  return h("button", { className: platform, title: text, onclick }, h("strong", {}, title), h("span", {}, text));
}

function renderPause({ name, fields }) {
  const rows = fields.flatMap(([label, text]) => [h("dt", {}, label), h("dd", {}, text)]);
  return h("details", {}, h("summary", {}, name), h("dl", {}, ...rows));
}

function showState(state) {
  Object.assign(byId("state"), { textContent: STATES[state], className: state });
  byId("kill").disabled = !["running", "starting"].includes(state);
}

function showClock() {
  const format = { weekday: "short", day: "numeric", month: "short", hour: "2-digit", minute: "2-digit" };
  byId("clock").textContent = new Date(Date.now() + offset * 1000).toLocaleString([], format);
}

for (const button of document.querySelectorAll("[data-hours]")) {
  button.onclick = () => send({ do: "advance", seconds: button.dataset.hours * 3600 });
}
for (const action of ["kill", "restart"]) byId(action).onclick = () => send({ do: action });
setInterval(showClock, 10_000);
connect();
