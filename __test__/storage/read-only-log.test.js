'use strict'

// A batch that is reopened though its log can't be added to.

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { said } = require('../support/host.js')
const { onUnix } = require('../support/needs.js')
const { observe } = require('../support/observer.js')
const { dropRoot } = require('../support/obstacles.js')
const { refused, spend, verdicts } = require('../support/spending.js')

/** Runs the batch once for each amount, under a budget of $10. After the first, `locked` is read-only. */
async function runs(t, locked, amounts) {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'squad-observe-read-only-'))
  t.after(() => {
    fs.chmodSync(dir, 0o700)
    fs.rmSync(dir, { recursive: true })
  })
  const main = async (given) => {
    await dropRoot(given.dir)
    for (const dollars of given.amounts) {
      const codes = []
      const observer = createObserver({ dir: given.dir, batchId: 'batch', budget: { perBatchUsd: 10 } })
      observer.on('warning', ({ code }) => codes.push(code))
      await spend(observer, dollars)
      const { batchId, budgets } = await observer.close()
      say([batchId, budgets[0].spent, budgets[0].level, ...codes])
      for (const name of given.locked) fs.chmodSync(`${given.dir}/${name}`, 0o500)
    }
  }
  return { dir, results: await said(main, { argument: { dir, locked, amounts } }) }
}

describe('a reopened batch keeps its spend', onUnix, () => {
  test('if its log is read-only, and goes on in a sequel that is listed in its place', async (t) => {
    const { dir, results } = await runs(t, ['batch.jsonl'], [7, 2, 3])
    assert.deepEqual(results, [
      ['batch', 7, 'ok'],
      ['batch-2', 9, 'warning', 'batch_unavailable'],
      ['batch-2', 12, 'exceeded', 'batch_unavailable'],
    ])
    assert.deepEqual(await verdicts(dir), refused('12 billed'))

    const { totals, warnings } = await summarize(path.join(dir, 'batch.jsonl'))
    assert.deepEqual([totals.estimatedCost, totals.costSource], [7, 'partial'])
    assert.match(warnings[0].message, /goes on in that of batch batch-2/)
  })

  test('if its whole folder is read-only', async (t) => {
    const { results } = await runs(t, ['batch.jsonl', '.'], [7, 5])
    assert.deepEqual(results[1], ['batch', 12, 'exceeded', 'log_unwritable'])
  })

  for (const [form, resave] of Object.entries({
    'saved as UTF-16': (log) => fs.writeFileSync(log, `\ufeff${fs.readFileSync(log, 'utf8')}`, 'utf16le'),
    gzipped: (log) => execFileSync('gzip', [log]),
  })) {
    test(`if its log was ${form}`, async (t) => {
      const { observer: first, dir, log } = observe(t)
      await spend(first, 7)
      await first.close()
      resave(log)
      const { observer } = observe(t, { dir, budget: { perBatchUsd: 10 } })
      await spend(observer, 5)
      const { budgets } = await observer.close()
      assert.deepEqual([budgets[0].spent, budgets[0].level], [12, 'exceeded'])
      assert.deepEqual(await verdicts(dir), refused('12 billed'))
    })
  }
})
