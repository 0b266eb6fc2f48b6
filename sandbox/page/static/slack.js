import { Client } from "./client.js";
import { avatar, draw, h, sync, timeOf } from "./dom.js";

const STATUSES = { processing: "Sayso is working…", suspended: "Sayso is waiting for a person" };
const INPUT_TYPES = { datepicker: "date", timepicker: "time" };

export class Slack extends Client {
  followed = new Set();

  open(personId, chatId) {
    super.open(personId, chatId);
    if (chatId === "home") this.act({ do: "home" });
  }

  /** After someone opens a thread in a channel, what they type next belongs there. */
  followNewThread() {
    const last = this.chat.messages.findLast((message) => message.author === this.person.id);
    if (!last || last.thread || this.chat.private || this.followed.has(last.id)) return;
    this.followed.add(last.id);
    this.target = inThread(last);
  }

  render() {
    this.followNewThread();
    const home = this.chatId === "home";
    const label = (chat) => (chat.private ? "Sayso" : `# ${chat.name}`);
    sync(this.find(".chats"), [{ id: "home", label: "Home", current: home }, ...this.chatEntries(label)], this.chatButton);
    this.find("h3").textContent = home ? "Sayso · Home" : label(this.chat);
    this.find(".composer").hidden = home;
    this.input.placeholder = this.target ? "Reply…" : `Message ${label(this.chat)}`;
    if (home) {
      sync(this.log, [this.person.home].filter(Boolean), (view) => h("div", { className: "home body" }, this.body(view)));
    } else {
      sync(this.log, this.rows(), (row) => (row.message ? this.message(row) : this.status(row)));
    }
    this.renderModal(this.person.modal);
  }

  rows() {
    const threads = Map.groupBy(this.visible(this.chat), (message) => message.thread);
    return (threads.get("") ?? []).flatMap((root) => {
      const replies = threads.get(root.id) ?? [];
      const status = this.chat.statuses[root.id];
      const busy = status === "processing" || replies.some((reply) => reply.streaming);
      const rows = [root, ...replies].map((message) => ({ message }));
      return busy || status in STATUSES ? [...rows, { thread: root.id, status: busy ? "processing" : status }] : rows;
    });
  }

  body = (message) => message.body.map((node) => draw(node, this.presser(message)));

  message({ message }) {
    const name = this.nameOf(message.author);
    const reply = () => {
      this.aim(inThread(message));
      this.input.focus();
    };
    return h("article", { className: `${message.thread ? "reply" : ""} ${message.only_for ? "private" : ""}` },
      message.author ? avatar(name) : h("img", { className: "avatar", src: "/page/icon.svg", alt: "" }),
      h("div", {},
        h("header", {},
          h("strong", {}, name),
          !message.author && h("span", { className: "badge" }, "APP"),
          h("time", {}, message.only_for ? "Only visible to you" : timeOf(message.at)),
          !message.only_for && h("button", { className: "quiet", onclick: reply }, "Reply in thread"),
        ),
        h("div", { className: `body ${message.streaming ? "streaming" : ""}` }, this.body(message), this.files(message)),
      ),
    );
  }

  status({ thread, status }) {
    const stop = h("button", { onclick: () => this.act({ do: "stop", thread }) }, "Stop");
    return h("div", { className: "status reply" }, STATUSES[status], status === "processing" && stop);
  }

  renderModal(modal) {
    const overlay = this.find(".overlay");
    overlay.hidden = !modal;
    sync(overlay, modal ? [modal.version] : [], () => this.modal(modal));
    for (const slot of overlay.querySelectorAll(".error")) slot.textContent = modal.errors[slot.label] ?? "";
  }

  modal(modal) {
    const close = () => this.act({ do: "close" });
    const press = (index) => this.act({ do: "press", message: "modal", index });
    const inputs = modal.body.filter((block) => block.input);
    const onsubmit = (event) => {
      event.preventDefault();
      const data = new FormData(event.target);
      const entry = ({ input, options }) => (options.length ? data.getAll(input) : data.get(input).replaceAll("\r\n", "\n"));
      this.act({ do: "submit", entries: Object.fromEntries(inputs.map((block) => [block.input, entry(block)])) });
    };
    return h("form", { role: "dialog", ariaLabel: modal.title, onsubmit, onkeydown: ({ key }) => key === "Escape" && close() },
      h("h3", {}, modal.title),
      h("div", { className: "body" }, modal.body.map((block) => (block.input ? field(block) : draw(block, press)))),
      h("footer", {},
        h("span", { className: "error", label: "" }),
        h("button", { type: "button", onclick: close }, "Cancel"),
        modal.submit && h("button", { className: "primary" }, modal.submit),
      ),
    );
  }
}

function inThread(message) {
  return { thread: message.thread || message.id, label: "Replying in a thread" };
}

function field(block) {
  return h("div", { className: "field" },
    h("strong", {}, block.label, block.optional && h("small", {}, " (optional)")),
    Object.assign(control(block), { ariaLabel: block.label }),
    block.hint && h("small", {}, block.hint),
    h("span", { className: "error", label: block.label }),
  );
}

function control({ input: name, type, value, options, chosen }) {
  if (type === "textarea") return h("textarea", { name, value, rows: Math.min(10, value.split("\n").length + 2) });
  if (!options.length) return h("input", { name, value, type: INPUT_TYPES[type] ?? "text" });
  if (type === "static_select") {
    return h("select", { name }, ["", ...options].map((option) => new Option(option, option, false, chosen.includes(option))));
  }
  const box = (option) => h("input", { name, value: option, checked: chosen.includes(option), type: type === "radio_buttons" ? "radio" : "checkbox" });
  return h("div", { role: "group" }, options.map((option) => h("label", {}, box(option), option)));
}
