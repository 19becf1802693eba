import axe from 'axe-core'
import { chromium } from 'playwright-core'
import { expect } from 'vitest'
import { ensureTestProgram } from './programs.ts'
import { afterFile } from './stackhand.ts'

export const DESK = { width: 1280, height: 800 }
export const PHONE = { width: 375, height: 740 }

const OFFLINE = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update']

/** A headless Chromium, stopped after the test file. */
export async function startBrowser() {
  const browser = await chromium.launch({ executablePath: await ensureTestProgram('chromium'), args: OFFLINE })
  afterFile(() => browser.close())

  /** A page in a profile of its own, which is closed after the test. By then it must have had no fault. */
  return async function visit({ onTestFinished }, url, { token, ...settings } = {}) {
    const { origin } = new URL(url)
    const permissions = ['clipboard-read', 'clipboard-write']
    const context = await browser.newContext({
      baseURL: origin,
      viewport: DESK,
      colorScheme: 'light',
      permissions,
      reducedMotion: 'reduce',
      ...settings,
    })
    context.setDefaultTimeout(90_000)
    const faults = []
    context.on('weberror', (thrown) => faults.push(thrown.error().message))
    context.on('console', (message) => {
      // The browser logs every answer that is not a 2xx, while a breach of the content policy has other words.
      if (message.type() === 'error' && !message.text().startsWith('Failed to load')) faults.push(message.text())
    })
    onTestFinished(async () => {
      await context.close()
      expect(faults).toEqual([])
    })
    if (token) await context.request.post('/auth/token', { data: { token }, headers: { 'x-stackhand-console': '1' } })
    const page = await context.newPage()
    await page.goto(url)
    return page
  }
}

export const card = (page, name) => page.getByRole('region', { name, exact: true })
export const button = (place, name) => place.getByRole('button', { name, exact: true })
export const link = (place, name) => place.getByRole('link', { name, exact: true })
export const field = (place, name) => place.getByLabel(name, { exact: true })
export const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText())

/** The error and the hint beside a field. */
export const describing = (page, label) =>
  field(page, label).evaluate((input) => document.getElementById(input.getAttribute('aria-describedby')).textContent)

/** Waits until a part of the page says this. */
export const shows = (place, text) => expect.poll(() => place.innerText(), { interval: 50 }).toMatch(text)

/** Clicks a button, and then the one in the dialog that it opens. */
export async function confirm(page, opener, verb = opener) {
  await button(page, opener).click()
  await button(page.getByRole('dialog'), verb).click()
  await page.getByRole('dialog').waitFor({ state: 'detached' })
}

/** Nothing serious by axe's rules, and nothing that makes the page scroll sideways. */
export async function expectUsable(page) {
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(axe.source)
  const found = await page.evaluate(async () => {
    const { violations } = await window.axe.run({ resultTypes: ['violations'], preload: false })
    const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical')
    const { scrollWidth, clientWidth } = document.documentElement
    return {
      violations: serious.flatMap(({ id, nodes }) =>
        nodes.map(({ html, failureSummary }) => [id, html, failureSummary]),
      ),
      overflow: scrollWidth - clientWidth,
    }
  })
  expect(found).toEqual({ violations: [], overflow: 0 })
}
