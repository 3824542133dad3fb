'use strict'

const assert = require('node:assert/strict')
const { execFile } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { it } = require('node:test')
const { promisify } = require('node:util')
const { summarize } = require('squad-observe')
const { scratch } = require('../support/observer.js')

it('the coordinator example denies a spawn, stops a runaway, and resumes after its crash', async () => {
  const dir = scratch()
  const example = require.resolve('../../examples/coordinator')
  const { stdout } = await promisify(execFile)(process.execPath, [example, dir])
  const log = fs.readdirSync(dir).find((file) => file.endsWith('.jsonl'))
  const { agents, sessions, budgets, state } = await summarize(path.join(dir, log))
  const of = (rows, name) => rows.find(({ agentName }) => agentName === name)
  const outcome = (name) => [
    of(agents, name).model,
    of(agents, name).status,
    of(sessions, name).validation.status,
  ]

  assert.deepEqual([state, agents.length], ['finished', 3])
  assert.deepEqual(outcome('Dallas'), ['claude-sonnet-4.5', 'completed', 'match'])
  assert.deepEqual(outcome('Hockney'), ['claude-haiku-4.5', 'aborted', 'match'])
  assert.deepEqual(outcome('Ripley'), ['gpt-4.1', 'completed', 'incomplete'])
  assert.deepEqual(
    of(sessions, 'Dallas').denials.map(({ tool, by }) => [tool, by]),
    [['task', 'hook']],
  )
  assert.deepEqual(of(sessions, 'Dallas').mcpServers[0].tools, [
    { name: 'get_ticket', calls: 1, failures: 0, lastError: null },
  ])
  assert.ok([0.25, 0.3].includes(of(budgets, 'Hockney').spent))
  assert.deepEqual(of(sessions, 'Ripley').skills, [{ name: 'small-fixes', invocations: 1 }])
  assert.equal(of(agents, 'Ripley').estimatedCost, 0.12)
  assert.equal(stdout.match(/^Hockney has reached its budget/gm).length, 1)
  assert.match(stdout, /^ +Hockney +\$0\.\d+ +\$0\.2500 +exceeded/m)
  assert.match(stdout, /Dallas, task: Denied by preToolUse hook/)
  assert.match(stdout, /small-fixes: 1 use by Ripley/)
  assert.match(stdout, /tracker +connected\s+get_ticket: 1 call/)
  assert.match(stdout, /killed\.\nRipley was interrupted, and is resumed\.\nRipley: The total now counts/)
})
