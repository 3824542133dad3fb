'use strict'

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { BIN } = require('../support/command.js')
const { needs, onUnix } = require('../support/needs.js')
const { observe, usage } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')

const page = fs.readFileSync(path.join(__dirname, '..', '..', 'docs', 'recipes.md'), 'utf8')
const skip = onUnix.skip || needs('jq').skip

/** Runs the shell block under the first heading that starts with these words. */
function recipe(heading, log) {
  const [, script] = page.match(new RegExp(`### ${heading}.*\n\n\`\`\`sh\n([^]*?)\`\`\``))
  const env = { ...process.env, LOG: log, NODE: process.execPath, BIN }
  return execFileSync('sh', ['-c', script.replace('npx squad-observe', '"$NODE" "$BIN"')], {
    env,
    encoding: 'utf8',
    stdio: 'pipe',
  })
}

async function recorded(t, name, times = 1) {
  const { observer, log } = observe(t)
  recordings.feed(name, observer, times)
  return { log, summary: await observer.close() }
}

describe('the jq recipes', { skip }, () => {
  for (const name of recordings.names) {
    test(`give the totals of ${name}, with every event recorded twice`, async (t) => {
      const { log, summary } = await recorded(t, name, 2)
      const { apiCalls, inputTokens, outputTokens, estimatedCost } = summary.totals
      const expected = { apiCalls, inputTokens, outputTokens, estimatedCost }
      assert.deepEqual(JSON.parse(recipe('The totals', log)), expected)
    })
  }

  test('give no totals for a log that has lost lines', async (t) => {
    const { observer, log } = observe(t)
    observer.record('Ripley', 's', usage())
    await observer.flush()
    fs.truncateSync(log)
    await observer.close()
    assert.throws(() => recipe('The totals', log), /the log has lost lines/)
  })

  test('find errors, commands and one agent', async (t) => {
    assert.match(recipe('Errors', (await recorded(t, 'fatal-errors')).log), /^\d{4}-.*Z\tHockney\t400/m)
    const { log } = await recorded(t, 'team')
    assert.match(recipe('Every shell', log), /^Dallas\tsleep 1/m)
    assert.match(recipe('One agent', log), /finished\n.* 1 agent · 4 model calls/)
  })
})
