// Runs emulate's Slack service with the settings given as JSON, and prints a line when it listens.
import { createEmulator } from "emulate";

const { eventsUrl, ...options } = JSON.parse(process.argv[2]);

// No setting subscribes to events, so this reaches into the pinned version's bundle.
const { slackPlugin } = await import(new URL("dist-6ZQHD4DN.js", import.meta.resolve("emulate")));
slackPlugin.register = new Proxy(slackPlugin.register, {
  apply(register, plugin, parts) {
    const [, , webhooks] = parts;
    webhooks.register({ owner: "slack", url: eventsUrl, events: ["*"], active: true });
    return Reflect.apply(register, plugin, parts);
  },
});

await createEmulator({ service: "slack", hostname: "127.0.0.1", ...options });
console.log("listening");
