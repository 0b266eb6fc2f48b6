// Serves telegram-test-api on a free loopback port, and prints the port.
// It runs unpatched: the adapter needs none of the fields that the emulator leaves out.
const TelegramServer = require("telegram-test-api");

const { webServer } = new TelegramServer({ host: "127.0.0.1" });
const listener = webServer.listen(0, "127.0.0.1", () => console.log(listener.address().port));
