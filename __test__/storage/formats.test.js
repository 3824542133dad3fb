'use strict'

// What each format version stored must keep opening. These fixtures are never rewritten: a new version gets its own.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { emissions, summarize } = require('squad-observe')
const { observe, readLog, scratch, until, usage } = require('../support/observer.js')
const { collect } = require('../support/values.js')

const fixtures = path.join(__dirname, '..', 'fixtures')

/** `value` without the keys that `model` lacks, since later releases may add fields. */
function shapedLike(model, value) {
  if (Object(model) !== model || Object(value) !== value) return value
  if (Array.isArray(model)) return value.map((item, index) => shapedLike(model[index], item))
  return Object.fromEntries(Object.keys(model).map((key) => [key, shapedLike(model[key], value[key])]))
}

for (const format of fs.readdirSync(fixtures).filter((name) => name.startsWith('format-'))) {
  describe(format, () => {
    const stored = JSON.parse(fs.readFileSync(path.join(fixtures, format, 'batch-summary.json'), 'utf8'))

    function copy(file) {
      const dir = scratch()
      fs.copyFileSync(path.join(fixtures, format, file), path.join(dir, file))
      return dir
    }

    for (const file of ['batch.jsonl', 'batch.jsonl.zst']) {
      test(`${file} gives the summary that was stored with it, and its emissions`, async () => {
        const log = path.join(copy(file), file)
        const { totals, sessions, diagnostics, budgets, build, health, elapsedMs, state } = stored
        const expected = { totals, sessions, diagnostics, budgets, build, health, elapsedMs, state }
        assert.deepEqual(shapedLike(expected, await summarize(log)), expected)

        const logged = readLog(path.join(fixtures, format, 'batch.jsonl')).flatMap(
          ({ data }) => data.emission ?? [],
        )
        assert.deepEqual(shapedLike(logged, await collect(emissions(log))), logged)
      })

      test(`${file} can be reopened, and carries on its totals`, async (t) => {
        const { observer } = observe(t, { dir: copy(file) })
        observer.record('Ripley', 'new', usage())
        const { batchId, totals } = await observer.close()
        assert.deepEqual([batchId, totals.apiCalls], ['batch', stored.totals.apiCalls + 1])
      })
    }

    test('the summary still counts as history', async (t) => {
      const { log } = observe(t, { dir: copy('batch-summary.json'), batchId: 'later' })
      const history = await until(
        () => fs.existsSync(log) && readLog(log).find(({ type }) => type === 'observe.history'),
      )
      const [{ agentName, inputTokens, outputTokens }] = stored.sessions
      assert.equal(history.data.medians[agentName].tokens, inputTokens + outputTokens)
    })
  })
}
