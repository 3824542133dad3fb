// Observes and exports one session, and prints the summary. It needs nothing but the package.

import assert from 'node:assert/strict'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { createObserver, summarize } from 'squad-observe'

const secret = ['ghp', 'aB3'.repeat(12)].join('_')

/** @type {any[]} */
const posts = []
const receiver = createServer(async (request, response) => {
  posts.push(await json(request))
  response.end()
})
await once(receiver.listen(0, '127.0.0.1').unref(), 'listening')
const { port } = /** @type {import('node:net').AddressInfo} */ (receiver.address())
process.env.NO_PROXY = '127.0.0.1'

const webhook = `http://127.0.0.1:${port}`
const observer = createObserver({ enabled: true, strict: true, dir: 'logs', export: { webhook } })
observer.record('Ripley', 's1', { type: 'user.message', data: { content: `Déploie 🚀 with ${secret}` } })
observer.record('Ripley', 's1', {
  type: 'assistant.usage',
  data: { model: 'gpt-4.1', inputTokens: 1000, outputTokens: 100 },
})
const summary = await observer.close()

assert.equal(summary.totals.inputTokens, 1000)
assert.equal(summary.totals.costSource, 'estimated')
assert.ok(summary.logPath, 'no log was written')
const log = readFileSync(summary.logPath, 'utf8')
assert.ok(log.includes('Déploie 🚀') && !log.includes(secret))
assert.deepEqual(await summarize(summary.logPath), summary)
const exported = posts.flatMap(({ items }) => items).find(({ kind }) => kind === 'summary')
assert.equal(exported?.data.totals.inputTokens, 1000)

console.log(JSON.stringify(summary))
