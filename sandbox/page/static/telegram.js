import { Client } from "./client.js";
import { draw, flash, h, sync, timeOf } from "./dom.js";

export class Telegram extends Client {
  noticed = new Set();

  constructor(...args) {
    super(...args);
    const menu = this.find(".menu");
    this.tools.prepend(h("button", { type: "button", className: "open-menu", onclick: () => (menu.hidden = !menu.hidden) }, "Menu"));
  }

  render() {
    const { chat } = this;
    const label = (shown) => (shown.private ? "Sayso" : shown.name);
    this.find("h3").textContent = label(chat);
    this.find("header small").textContent = chat.action ? "typing…" : `Telegram ${chat.private ? "bot" : "group"}`;
    sync(this.find(".chats"), this.chatEntries(label), this.chatButton);
    sync(this.find(".menu"), this.world.commands, (command) => this.command(command));
    const messages = this.visible(chat);
    messages.forEach((message) => this.notice(message));
    const rows = messages.filter((message) => !message.only_for).map((message) => ({ message, own: message.author === this.person.id }));
    sync(this.log, chat.draft ? [...rows, { draft: chat.draft }] : rows, (row) => (row.draft ? this.draft(row.draft) : this.message(row)));
    if (this.target && !messages.some((message) => message.id === this.target.reply_to)) this.target = null;
  }

  /** A toast, or a prompt that opens the reply box, takes effect once. */
  notice(message) {
    const key = `${this.chat.id} ${message.id}`;
    if (this.noticed.has(key)) return;
    this.noticed.add(key);
    if (message.only_for) flash(this.find(".toast"), message.text);
    if (message.wants_reply) this.target = replyTo(message);
  }

  command({ command, description }) {
    const onclick = () => {
      this.find(".menu").hidden = true;
      this.act({ do: "say", text: `/${command}` });
    };
    return h("button", { onclick }, h("strong", {}, `/${command}`), description);
  }

  message({ message, own }) {
    const press = this.presser(message);
    const key = ({ text, style, index }) => h("button", { className: style ?? "", onclick: () => press(index) }, text);
    const reply = () => {
      this.aim(replyTo(message));
      this.input.focus();
    };
    return h("article", { className: own ? "own" : "" },
      h("div", { className: "bubble body" },
        !own && !this.chat.private && h("strong", { className: "author" }, this.nameOf(message.author)),
        message.quote && h("blockquote", { className: "quote" }, message.quote),
        this.files(message),
        message.body.map((node) => draw(node)),
        h("footer", {}, h("button", { className: "quiet", onclick: reply }, "Reply"), h("time", {}, timeOf(message.at))),
      ),
      message.keyboard.map((row) => h("div", { className: "keys" }, row.map(key))),
    );
  }

  draft({ text, can_stop }) {
    return h("article", {},
      h("div", { className: "bubble body streaming" }, h("span", {}, text || "Thinking")),
      // On the press, since the draft is redrawn too often for a whole click to land on one button.
      can_stop && h("div", { className: "keys" }, h("button", { onpointerdown: () => this.act({ do: "stop" }) }, "Stop")),
    );
  }
}

function replyTo(message) {
  return { reply_to: message.id, label: message.text || "Replying" };
}
