// Observes one session and prints the summary. It needs only the package, so it runs wherever Node does.

import assert from 'node:assert/strict'
import { readFileSync } from 'node:fs'
import { createObserver, summarize } from 'squad-observe'

const secret = ['ghp', 'aB3'.repeat(12)].join('_')

const observer = createObserver({ enabled: true, strict: true, dir: 'logs' })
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

console.log(JSON.stringify(summary))
