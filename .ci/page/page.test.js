// The live page in a real browser. ../checks/page.sh starts the proxies that this looks at.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";

/** @import { BrowserContextOptions, Page } from "playwright-core" */

const { DEMO_ADMIN, FRESH_ADMIN, FRESH_LISTEN, DISKLESS_ADMIN, DISKLESS_LISTEN, UPSTREAM_PORT, CHROMIUM } = process.env;
const TOKEN = "token-for-the-page-check";
const MARKUP = '<img src=x onerror="alert(1)">&amp; #model=*\u202e.';
const MARKUP_SHOWN = MARKUP.replace("\u202e", "\\u{202e}");

const browser = await chromium.launch({ executablePath: CHROMIUM });
after(() => browser.close());

/**
 * Runs the steps on a page, and fails on any error, policy violation or request to another host.
 * @param {string} url
 * @param {BrowserContextOptions} options
 * @param {(page: Page, problems: string[]) => Promise<void>} steps
 */
async function visit(url, options, steps) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 }, ...options });
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => new URL(request.url()).host !== new URL(url).host && problems.push(request.url()));
  try {
    await page.goto(url);
    await steps(page, problems);
  } finally {
    await page.close();
  }
  assert.deepEqual(problems, []);
}

/**
 * The share of each chart's pixels that are coloured, which axes and labels are not.
 * @param {Page} page
 */
function colouredShares(page) {
  return page.locator(".chart").evaluateAll((charts) =>
    charts.map((chart) => {
      const canvas = chart.querySelector("canvas");
      const pixels = canvas?.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data ?? [0];
      let coloured = 0;
      for (let at = 0; at < pixels.length; at += 4) {
        if (!pixels[at + 3]) continue;
        const channels = [pixels[at] ?? 0, pixels[at + 1] ?? 0, pixels[at + 2] ?? 0];
        if (Math.max(...channels) - Math.min(...channels) > 80) coloured += 1;
      }
      return (4 * coloured) / pixels.length;
    }),
  );
}

/** @param {Page} page */
function isWiderThanItsWindow(page) {
  return page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth);
}

test("a fresh proxy shows the line to paste, and then its first request", async (t) => {
  const upstream = createServer(async (request, response) => {
    request.resume();
    if (request.url?.startsWith("/failing")) return void response.writeHead(503).end();
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const delta of [{ reasoning_content: "Hm" }, { content: "Hello" }, { content: " there" }]) {
      await sleep(60);
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta }] })}\n\n`);
    }
    response.end("data: [DONE]\n\n");
  });
  await once(upstream.listen(Number(UPSTREAM_PORT), "127.0.0.1"), "listening");
  t.after(() => upstream.close().closeAllConnections());

  assert.equal((await fetch(`http://${FRESH_ADMIN}/`)).status, 401);
  await visit(`http://anyone:${TOKEN}@${FRESH_ADMIN}/`, {}, async (page) => {
    await page.getByText(`export OPENAI_BASE_URL=http://${FRESH_LISTEN}/v1`).waitFor();
    assert.equal(await page.locator("#simulated").isVisible(), false);

    const body = JSON.stringify({ model: MARKUP, stream: true, messages: [{ role: "user", content: "Hi" }] });
    await (await fetch(`http://${FRESH_LISTEN}/v1/chat/completions`, { method: "POST", body })).text();
    const [working, failing] = [page.locator("#leaderboard tbody tr").first(), page.locator("#leaderboard tbody tr").last()];
    await working.waitFor();

    await t.test("failures stand beside percentiles; thin samples and estimates are marked", async () => {
      assert.deepEqual((await failing.locator("td").allInnerTexts()).slice(3, 7), ["1", "100%", "100%", "–"]);
      assert.match(await working.innerText(), /working.*\d m?s\*.*~\d/s);
    });

    await t.test("a model's name stays text, also as a filter", async () => {
      await working.getByText(MARKUP_SHOWN).click();
      await page.locator("select[name=model].set").waitFor();
      assert.equal(await page.locator("select[name=model]").inputValue(), MARKUP);
      assert.equal(await working.locator(".name.model").textContent(), MARKUP_SHOWN);
      assert.doesNotMatch(await page.locator("main").evaluate((main) => main.textContent), /\u202e/);
      assert.equal(await page.locator("#filled img").count(), 0);
    });

    await t.test("the request opens to a waterfall of both attempts", async () => {
      await page.locator("summary").click();
      await page.locator(".waterfall").waitFor();
      assert.deepEqual(await page.locator(".who .badge").allInnerTexts(), ["HTTP 503", "ok"]);
      const bars = await page.locator(".waterfall .bar:not(.dial)").evaluateAll((all) =>
        all.map((bar) => ({ phase: bar.classList[1], left: parseFloat(bar.style.left) })),
      );
      assert.deepEqual(bars.map(({ phase }) => phase), ["failed", "wait", "reasoning", "answer"]);
      assert.deepEqual(bars, bars.toSorted((a, b) => a.left - b.left));
    });

    await t.test("a filter that matches nothing says so, and can be cleared", async () => {
      await page.evaluate(() => (location.hash = "app=nobody"));
      await page.getByText("Nothing matches").waitFor();
      await page.getByRole("button", { name: "Clear" }).click();
      await working.waitFor();
    });
  });
});

test("the demo fills every part of the page", (t) =>
  visit(`http://${DEMO_ADMIN}/`, { colorScheme: "light" }, async (page, problems) => {
    await page.locator("#leaderboard tbody tr").nth(8).waitFor();
    await page.getByText("Simulated figures").waitFor();

    await t.test("every chart is drawn, and explains itself under the pointer", async () => {
      const shares = await colouredShares(page);
      assert.deepEqual(shares.map((share) => share > 0.001), Array(8).fill(true), `${shares}`);
      await page.locator("#ttfv-time .u-over").hover();
      assert.match(await page.locator("#ttfv-time .tooltip").innerText(), /sim-reasoning/);
      assert.equal(await page.locator("#router tbody tr").count(), 4);
      assert.equal(await page.locator("summary").count(), 20);
    });

    await t.test("the leaderboard shows the API's figures, and sorts by any of them", async () => {
      await page.getByRole("button", { name: "Live" }).click();
      const answer = page.waitForResponse(/api\/overview\?range=1h/);
      await page.getByRole("button", { name: "1h" }).click();
      /** @type {import("../../src/admin/page/types.js").Overview} */
      const { leaderboard } = await (await answer).json();
      await page.locator("body:not(.loading)").waitFor();
      await page.getByRole("button", { name: "Attempts" }).click();
      const counts = leaderboard.map((row) => row.requests).sort((a, b) => b - a);
      assert.deepEqual(await page.locator("#leaderboard td:nth-child(4)").allInnerTexts(), counts.map((n) => n.toLocaleString("en")));
    });

    await t.test("a filter narrows everything, and survives a reload with the theme", async () => {
      const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      const light = await background();
      await page.locator("#theme").click();
      await page.locator("select[name=model]").selectOption("sim-fast");
      await page.reload();
      await page.locator("select[name=model].set").waitFor();
      assert.deepEqual([...new Set(await page.locator(".name.model").allInnerTexts())], ["sim-fast"]);
      assert.equal(await page.locator("#by [aria-pressed=true]").innerText(), "By upstream");
      assert.notEqual(await background(), light);
    });

    await t.test("it says when its figures have gone stale, and recovers", async () => {
      assert.deepEqual(problems, []);
      await page.route("**/api/**", (route) => route.abort());
      await page.getByText("Not up to date").waitFor();
      await page.unrouteAll();
      await page.locator("#notice").waitFor({ state: "hidden" });
      problems.length = 0;
    });
  }));

test("the header keeps to its row, and the router's table scrolls only on a phone", () =>
  visit(`http://${DEMO_ADMIN}/`, {}, async (page) => {
    await page.locator("#router th .model").nth(2).waitFor();
    await page.getByRole("button", { name: "Live" }).click();
    for (const width of [360, 390, 460, 800, 1100, 1300, 1400]) {
      await page.setViewportSize({ width, height: 900 });
      const [pause, theme, title] = await Promise.all(["#pause", "#theme", "h1"].map((part) => page.locator(part).boundingBox()));
      assert.ok(pause && title && theme?.y === pause.y && pause.y < title.y + title.height, `the header at ${width} px`);
      const overflow = await page.locator(".scroll:has(#router)").evaluate((box) => box.scrollWidth - box.clientWidth);
      assert.ok(overflow === 0 || width < 800, `the router's table is ${overflow} px too wide at ${width} px`);
    }
  }));

test("history that cannot be written gets a banner, and its requests are still shown", () =>
  visit(`http://${DISKLESS_ADMIN}/`, {}, async (page) => {
    await page.getByRole("alert").getByText(/Not saving: cannot write history .*--no-history/).waitFor();
    const body = JSON.stringify({ model: "m", messages: [] });
    await (await fetch(`http://${DISKLESS_LISTEN}/v1/chat/completions`, { method: "POST", body })).text();
    await page.locator("summary").waitFor();
    await page.getByText("Not saved to history: 1.").waitFor();
  }));

test("it fits a phone", () =>
  visit(`http://${DEMO_ADMIN}/`, { viewport: { width: 360, height: 740 }, hasTouch: true }, async (page) => {
    await page.locator("summary").first().tap();
    await page.locator(".waterfall").waitFor();
    assert.equal(await isWiderThanItsWindow(page), false);
  }));
