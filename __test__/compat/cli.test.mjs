// The real Copilot CLI, offline and in a scratch home, read with --copilot.

import assert from 'node:assert/strict'
import { execFile } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { describe, it } from 'node:test'
import { promisify } from 'node:util'
import { startOffline, tool } from '../../examples/offline/index.js'
import { runJson } from '../support/command.js'
import { statuses } from './team.mjs'

const exec = promisify(execFile)
const PACKAGES = { '1.0.102': '@github/copilot', '1.0.78': 'copilot-1.0.78' }

const list = tool('bash', { command: 'ls', description: 'List' })
const task = {
  name: 'ripley',
  agent_type: 'general-purpose',
  mode: 'sync',
  description: 'Look',
  prompt: 'Look around',
}
const scripts = {
  lead: { prompt: 'Delegate', defaults: { credits: 1 }, steps: [{ tools: [tool('task', task)] }] },
  ripley: { prompt: 'Look around', defaults: { credits: 3 }, steps: [{ tools: [list] }] },
  spender: { prompt: 'Spend', steps: [{ tools: [list], credits: 20, forever: true }] },
  dear: { prompt: 'Answer once', steps: [{ say: 'Here it is.', credits: 40 }] },
  stuck: { prompt: 'Try', steps: [{ say: 'I cannot.', credits: 1, forever: true }] },
}

/** Runs the CLI to its end, and gives its home and the summary of its session. */
async function copilot(t, version, ...args) {
  const offline = await startOffline({ scripts })
  t.after(() => offline.close())
  const folder = path.join(import.meta.dirname, 'node_modules', PACKAGES[version])
  const { bin } = JSON.parse(fs.readFileSync(path.join(folder, 'package.json'), 'utf8'))
  const { dir: cwd, home } = offline.workspace
  const command = [path.join(folder, bin.copilot), '--allow-all-tools', '--disable-builtin-mcps', ...args]
  await exec(process.execPath, command, { cwd, env: offline.cliEnv })
  const env = { HOME: home, COPILOT_HOME: path.join(home, '.copilot') }
  return { home, bill: offline.model.bill(), summary: await runJson(['summary', '--copilot'], { cwd, env }) }
}

for (const version of Object.keys(PACKAGES)) {
  it(`CLI ${version} gives the model's bill, by member`, async (t) => {
    const { summary, bill } = await copilot(t, version, '-p', 'Delegate')
    const { totals, agents, sessions } = summary
    assert.deepEqual([totals.apiCalls, totals.inputTokens], [bill.apiCalls, bill.inputTokens])
    assert.deepEqual(
      agents.map((row) => [row.agentName, row.estimatedCost]),
      [
        ['copilot', 0.02],
        ['ripley', 0.06],
      ],
    )
    assert.deepEqual([totals.costSource, sessions[0].validation.status], ['billed', 'match'])
  })
}

describe('CLI 1.0.102', () => {
  for (const [status, when, args] of [
    ['failed', 'it is cut off at its limit', ['--max-ai-credits', '30', '-p', 'Spend']],
    ['completed', 'its last answer passes the limit', ['--max-ai-credits', '30', '-p', 'Answer once']],
    ['failed', 'autopilot runs out of turns', ['--autopilot', '--max-autopilot-continues', '1', '-p', 'Try']],
  ]) {
    it(`has ${status} when ${when}`, async (t) => {
      const { summary, bill } = await copilot(t, '1.0.102', ...args)
      assert.deepEqual(
        [statuses(summary), summary.totals.billedCredits],
        [{ copilot: status }, bill.nanoCredits / 1e9],
      )
    })
  }

  it('has no event or charge in its schema that its source has not considered', async (t) => {
    // The CLI unpacks its schema into the home folder when it first runs.
    const { home } = await copilot(t, '1.0.102', '-p', 'Answer once')
    const schema = fs
      .readdirSync(home, { recursive: true })
      .find((file) => file.endsWith('session-events.schema.json'))
    const env = { ...process.env, SESSION_EVENTS_SCHEMA: path.join(home, schema) }
    const result = await exec('cargo', ['test', '--lib', 'copilot::schema'], { env }).catch((error) => error)
    assert.match(result.stdout, /test result: ok\. 3 passed/)
  })
})
