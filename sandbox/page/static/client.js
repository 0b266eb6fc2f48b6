// What the Slack window and the Telegram phone share: who is looking, at which chat, and the composer.

import { avatar, h, icon, sync } from "./dom.js";

const CLIP = "m20 11-8.5 8.5a5 5 0 0 1-7-7L13 4a3.3 3.3 0 0 1 4.7 4.7l-8.4 8.4a1.7 1.7 0 0 1-2.4-2.4L14.5 7";
const MICROPHONE = "M12 3a3 3 0 0 0-3 3v6a3 3 0 0 0 6 0V6a3 3 0 0 0-3-3zM5.5 11.5a6.5 6.5 0 0 0 13 0M12 18v3";
const SEND = "M4 4l17 8-17 8 3-8zM7 12h7";

export class Client {
  read = new Map();
  /** The thread or message that the composer answers. */
  target = null;

  constructor(platform, send) {
    this.platform = platform;
    this.send = send;
    this.root = document.getElementById(platform);
    this.log = this.find(".messages");
    this.buildComposer();
  }

  find = (selector) => this.root.querySelector(selector);

  get person() {
    return this.world.people.find((person) => person.id === this.personId) ?? this.world.people[0];
  }

  get chats() {
    return this.world.chats.filter((chat) => chat.members.includes(this.person.id));
  }

  get chat() {
    return this.chats.find((chat) => chat.id === this.chatId) ?? this.chats.find((chat) => chat.private);
  }

  nameOf = (id) => this.world.people.find((person) => person.id === id)?.name ?? "Sayso";

  visible = (chat) => chat.messages.filter((message) => !message.only_for || message.only_for === this.person.id);

  act(action) {
    this.send({ platform: this.platform, person: this.person.id, chat: this.chat.id, ...action });
  }

  presser = (message) => (index) => this.act({ do: "press", message: message.id, index, data: message.buttons[index] });

  open(personId, chatId) {
    Object.assign(this, { personId, chatId, target: null });
    this.update(this.world, this.standIn);
    this.log.scrollTop = this.log.scrollHeight;
  }

  aim(target) {
    this.target = target;
    this.update(this.world, this.standIn);
  }

  update(world, standIn) {
    Object.assign(this, { world, standIn });
    const atEnd = this.log.scrollHeight - this.log.scrollTop - this.log.clientHeight < 80;
    this.read.set(`${this.person.id} ${this.chat.id}`, this.fromBot(this.chat));
    const people = world.people.map(({ id, name, role }) => ({ id, name, role, current: id === this.person.id }));
    sync(this.find(".people"), people, ({ id, name, role, current }) =>
      h("button", { ariaPressed: current, onclick: () => this.open(id, this.chatId) }, avatar(name), h("span", {}, name, h("small", {}, role))),
    );
    this.render();
    this.context.hidden = !this.target;
    this.context.firstChild.textContent = this.target?.label ?? "";
    this.mention.parentElement.hidden = this.chat.private;
    if (atEnd) this.log.scrollTop = this.log.scrollHeight;
  }

  fromBot = (chat) => chat.messages.filter((message) => !message.author && !message.only_for).length;

  chatEntries(labelOf) {
    return this.chats.map((chat) => ({
      id: chat.id,
      label: labelOf(chat),
      unread: this.fromBot(chat) - (this.read.get(`${this.person.id} ${chat.id}`) ?? 0),
      current: chat.id === (this.chatId === "home" ? "" : this.chat.id),
    }));
  }

  chatButton = ({ id, label, unread, current }) =>
    h("button", { ariaCurrent: current, onclick: () => this.open(this.person.id, id) }, h("span", {}, label), unread > 0 && h("b", {}, `${unread}`));

  files(message) {
    return message.files.map(({ name, type, voice }, index) => {
      const href = `/page/files/${this.platform}/${this.chat.id}/${message.id}/${index}`;
      if (/^image\/(png|jpeg|gif|webp)$/.test(type)) return h("img", { className: "picture", src: href, alt: name });
      return h("a", { className: "file", href }, icon(voice ? MICROPHONE : CLIP), voice ? "Voice message" : name);
    });
  }

  buildComposer() {
    const form = this.find(".composer");
    const tool = (title, path, onclick) => h("button", { type: onclick ? "button" : "submit", title, ariaLabel: title, onclick }, icon(path));
    const picker = (voice) => h("input", {
      type: "file", hidden: true, multiple: !voice, accept: voice ? "audio/*" : "",
      onchange: ({ target }) => this.say([...target.files], voice).then(() => (target.value = "")),
    });
    const [anyFiles, recording] = [picker(false), picker(true)];
    this.input = h("textarea", { rows: 1, ariaLabel: "Message", placeholder: "Message" });
    this.input.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      form.requestSubmit();
    };
    this.mention = h("input", { type: "checkbox", checked: true });
    this.context = h("div", { className: "target", hidden: true }, h("span"), h("button", { type: "button", ariaLabel: "Stop replying", onclick: () => this.aim(null) }, "×"));
    this.tools = h("div", { className: "row" },
      tool("Attach files", CLIP, () => anyFiles.click()),
      this.input,
      h("label", { title: "Mention the bot" }, this.mention, "@"),
      tool("Send as a voice message", MICROPHONE, () => (this.standIn ? this.speak() : recording.click())),
      tool("Send", SEND),
    );
    form.append(this.context, this.tools, anyFiles, recording);
    form.onsubmit = (event) => {
      event.preventDefault();
      if (this.input.value.trim()) this.say();
    };
  }

  /** The stand-in model hears a recording's bytes as its words. */
  speak() {
    const words = this.input.value.trim() || "Hello, what can you do?";
    this.input.value = "";
    this.say([new File([words], "voice.ogg", { type: "audio/ogg" })], true);
  }

  async say(chosen = [], voice = false) {
    const text = this.input.value.trim();
    const { thread = "", reply_to } = this.target ?? {};
    this.input.value = "";
    if (reply_to) this.aim(null);
    const files = await Promise.all(chosen.map(async (file) => ({ name: file.name, type: file.type, voice, base64: await base64Of(file) })));
    this.act({ do: "say", text, thread, reply_to, files, mention: this.mention.checked });
    this.log.scrollTop = this.log.scrollHeight;
  }
}

function base64Of(file) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",").pop());
    reader.readAsDataURL(file);
  });
}
