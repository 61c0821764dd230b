// What a reader of the page meets in a browser.
import assert from "node:assert/strict";
import { type TestContext, after, test } from "node:test";
import axe from "axe-core";
import { type BrowserContextOptions, type Page, chromium } from "playwright-core";
import { Board, HOSTILE, busy, healthy, setting, starved, tangled } from "./board.mjs";

const DESKTOP = { width: 1280, height: 800 };
const SCREENS: Record<string, BrowserContextOptions> = {
  light: { viewport: DESKTOP, colorScheme: "light" },
  dark: { viewport: DESKTOP, colorScheme: "dark" },
  phone: { viewport: { width: 390, height: 844 }, hasTouch: true, deviceScaleFactor: 2 },
};

const browser = await chromium.launch({
  executablePath: setting("CHROMIUM"),
  args: ["--disable-gpu", "--disable-quic"],
});
after(() => browser.close());

async function start(t: TestContext, arrange?: (board: Board) => Promise<void>): Promise<Board> {
  const board = await Board.start();
  t.after(() => board.stop());
  await arrange?.(board);
  return board;
}

/** Opens `url`, and fails the test if the page asks for anything else, or breaks its own policy. */
async function open(t: TestContext, url: string, screen = "light", more: BrowserContextOptions = {}): Promise<Page> {
  const page = await browser.newPage({ ...SCREENS[screen], ...more });
  const problems: string[] = [];
  page.on("request", (request) => request.url() === url || problems.push(request.url()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => /Security Policy/.test(message.text()) && problems.push(message.text()));
  t.after(async () => {
    await page.close();
    assert.deepEqual(problems, []);
  });
  await page.clock.install();
  await page.goto(url);
  return page;
}

async function assertUsable(page: Page, name: string): Promise<void> {
  await page.screenshot({ path: `screenshots/${name}.png`, fullPage: true });
  await page.evaluate(() => document.querySelectorAll("details").forEach((it) => (it.open = true)));
  const overflow = await page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
  assert.ok(overflow <= 0, `${name} is ${overflow}px too wide`);
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate<axe.AxeResults>("axe.run({ preload: false })");
  assert.deepEqual(violations.map((it) => `${name}: ${it.id} at ${it.nodes[0]?.html}`), []);
}

/** Lets the page refresh until it shows `selector`. */
async function refreshUntil(page: Page, selector: string): Promise<void> {
  for (let tries = 0; !(await page.locator(selector).isVisible()); tries += 1) {
    assert.ok(tries < 240, `${selector} never showed`);
    await page.clock.fastForward(15_000);
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
}

function focused(page: Page): Promise<string> {
  return page.evaluate(() => document.activeElement?.textContent ?? "");
}

for (const [name, arrange, headline, screens] of [
  ["incident", undefined, "Not shipping", ["light"]],
  ["starved", starved, "Not shipping", ["light", "dark", "phone"]],
  ["healthy", healthy, "Shipping", ["light"]],
  ["busy", busy, "Shipping, with problems", ["light", "dark", "phone"]],
  ["tangled", tangled, "Not shipping", ["light", "phone"]],
] as const) {
  void test(`a saved page of the ${name} board fits every screen, and axe finds nothing`, async (t) => {
    const url = (await start(t, arrange)).save();
    for (const screen of screens) {
      const page = await open(t, url, screen);
      assert.equal(await page.textContent("h1"), headline);
      const ground = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      assert.equal(Number(/\d+/.exec(ground)) < 64, screen === "dark", ground);
      await assertUsable(page, `${name}-${screen}`);
      if (name !== "busy") continue;
      assert.equal(await page.locator("#blocked").getByText(HOSTILE, { exact: true }).count(), 2);
      assert.equal(await page.locator("main img, main script").count(), 0);
    }
  });
}

void test("the keyboard leads from the verdict to a stage's items, with no script", async (t) => {
  const page = await open(t, (await start(t, starved)).save(), "light", { javaScriptEnabled: false });
  const tabTo = async (text: string): Promise<void> => {
    for (let presses = 0; presses < 6; presses += 1) {
      await page.keyboard.press("Tab");
      if ((await focused(page)).includes(text)) return;
    }
    assert.fail(`Tab does not reach ${text}`);
  };
  const items = page.locator(".lane:target .blamed li:visible");
  await tabTo("iOS is starved");
  await page.keyboard.press("Enter");
  await tabTo(".execution_stage");
  assert.equal(await items.count(), 0);
  await page.keyboard.press("Enter");
  assert.equal(await items.count(), 15);
  await tabTo("acme/app#");
});

void test("a saved page ages, and says when it is stale", async (t) => {
  const page = await open(t, (await start(t, starved)).save());
  await page.screenshot({ path: "screenshots/readme.png" });
  assert.equal(await page.isVisible("#stale"), false);
  await page.clock.fastForward("03:00:00");
  assert.match(await page.innerText("#stale"), /as it was 3h ago/);
});

void test("a served page refreshes in place, and is marked stale when GitHub or the service is down", async (t) => {
  const board = await start(t, starved);
  const url = await board.serve();
  const page = await open(t, url);
  const stage = page.locator(".blamed").first();
  await stage.locator("summary").press("Enter");
  await page.keyboard.press("Tab");
  await page.keyboard.press("Tab");
  const [link, scrolled] = [await focused(page), await page.evaluate(() => scrollY)];
  await board.act({ do: "retitle", item: Number(link.split("#")[1]), title: "A new title" });
  await refreshUntil(page, ".blamed >> text=A new title");
  assert.deepEqual([await focused(page), await page.evaluate(() => scrollY)], [link, scrolled]);

  await board.act({ do: "fault", on: "any", effect: "bad_gateway", rate: 1 });
  await refreshUntil(page, "#stale >> text=cannot be read again");
  assert.match(await page.title(), /^Stale: /);
  await assertUsable(await open(t, url), "stale-light");
  await assertUsable(await open(t, url, "dark"), "stale-dark");
  await board.act({ do: "clear_faults" });
  await refreshUntil(page, "header:has(#stale[hidden])");

  board.stop();
  await refreshUntil(page, "#stale >> text=does not answer");
  assert.equal(await stage.locator("li:visible").count(), 15);
});
