'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const os = require('node:os')
const path = require('node:path')
const { test } = require('node:test')
const { createObserver } = require('squad-observe')
const { provokeStalls } = require('./support/stalls.js')

const SLOW_AFTER_MS = 3000

test('each stall of the real SDK is explained by its cause', async (t) => {
  const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'squad-stalls-'))
  t.after(() => fs.rmSync(dir, { recursive: true, force: true }))
  const observer = createObserver({ dir, slowAfterMs: SLOW_AFTER_MS })
  const diagnostics = []
  observer.on('diagnostic', (diagnostic) => diagnostics.push(diagnostic))

  const scenarios = await provokeStalls(observer, SLOW_AFTER_MS).finally(() => observer.close())

  await Promise.all(
    Object.entries(scenarios).map(([name, { cause, subagent }]) =>
      t.test(`${name} gets ${cause ? `the cause "${cause}"` : 'no diagnostic'}`, () => {
        const first = diagnostics.find(({ agentName }) => agentName === name)
        assert.equal(first?.cause ?? null, cause, first?.message)
        if (subagent) assert.match(first.message, new RegExp(subagent.name))
      }),
    ),
  )
})
