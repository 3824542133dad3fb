// The extension and the status line in the real Copilot CLI, offline and in a scratch home.

import assert from 'node:assert/strict'
import { exec, execFile } from 'node:child_process'
import fs from 'node:fs'
import path from 'node:path'
import { it } from 'node:test'
import { promisify } from 'node:util'
import { CopilotClient } from '@github/copilot-sdk'
import { startOffline, tool } from '../../examples/offline/index.js'
import { BIN } from '../support/command.js'
import { project } from '../support/project.js'
import { receiver } from '../support/receivers.js'
import { TOKEN, TOKEN_BODY } from '../support/secrets.js'
import { pluck } from '../support/values.js'

const cliIn = (name) => path.join(import.meta.dirname, 'node_modules', name, 'npm-loader.js')
const node = promisify(execFile).bind(null, process.execPath)

const bash = (command) => ({ tools: [tool('bash', { command, description: 'Work' })] })
const task = (name) =>
  tool('task', {
    name,
    agent_type: 'general-purpose',
    mode: 'sync',
    description: name,
    prompt: `Work, ${name}`,
  })
const scripts = {
  // Each prompt names the members to start.
  lead: {
    prompt: 'Start',
    defaults: { credits: 1 },
    steps: ({ messages }) => {
      const names =
        messages.at(-1).role === 'user' ? (messages.at(-1).text.match(/dallas|ripley/g) ?? []) : []
      return names.length > 0 ? { tools: names.map(task) } : { say: 'That is all.' }
    },
  },
  ripley: {
    prompt: 'Work, ripley',
    defaults: { credits: 2, waitMs: 700 },
    steps: [bash(`echo ${TOKEN}`), bash('ls')],
  },
  // It ends by itself after twelve calls, so that a budget that fails can't hang the test.
  dallas: {
    prompt: 'Work, dallas',
    defaults: { credits: 10, waitMs: 200 },
    steps: ({ index }) => (index % 12 < 11 ? bash('cat missing_*.txt') : { say: 'I give up.' }),
  },
}

async function start(t, observe, { cli = '@github/copilot', ...own } = {}) {
  const agent = { '.github/agents/squad.agent.md': '---\nname: squad\ndescription: Leads\n---\nLead.\n' }
  const files = observe ? { ...agent, '.squad/config.json': JSON.stringify({ observe }) } : agent
  const offline = await startOffline({ scripts: { ...scripts, ...own }, files })
  t.after(() => offline.close())
  const where = { cwd: offline.workspace.dir, env: offline.cliEnv }
  const home = path.join(offline.workspace.home, '.copilot')
  const ours = async (...args) => (await node([BIN, ...args], where)).stdout
  return {
    ...offline,
    home,
    where,
    ours,
    json: async (...args) => JSON.parse(await ours(...args, '--json')),
    calls: (name) => offline.model.bill(name).apiCalls,
    /** What the CLI prints. */
    async copilot(prompt, ...args) {
      const { stdout, stderr } = await node(
        [cliIn(cli), '-p', prompt, '--allow-all-tools', '--disable-builtin-mcps', ...args],
        where,
      )
      return stdout + stderr
    },
  }
}

const states = ({ agents }) => agents.map((row) => [row.agentName, row.status, row.activity])
const OVER = ['dallas', 'aborted', 'over budget']

it('stops a runaway member beside a healthy one, also after a resume, and is uninstalled', async (t) => {
  const budget = { perSubagentUsd: 0.55, action: 'abort', agents: { lambert: { perAgentUsd: 1 } } }
  const { ours, json, copilot, calls, model, home, where } = await start(t, { budget })
  await ours('install')

  const output = await copilot('Start ripley and dallas', '--agent', 'squad')
  assert.ok([6, 7].includes(calls('dallas')), `${calls('dallas')} calls`)
  assert.match(
    output,
    /dallas has used \$0\.5000, 90%[^]*Stopped dallas: it has reached its budget of \$0\.5500/,
  )
  assert.match(output, /dallas has repeated .*cat missing.* 5 times/)
  const summary = await json('summary')
  assert.deepEqual(states(summary), [['squad', 'completed', null], ['ripley', 'completed', null], OVER])
  assert.deepEqual(
    [summary.state, calls('ripley'), pluck(summary.warnings, 'code')],
    ['finished', 3, ['budget_unmatched']],
  )
  assert.ok(!fs.readFileSync(summary.logPath, 'utf8').includes(TOKEN_BODY))

  const before = calls('dallas')
  assert.match(await copilot('Now dallas', '--continue'), /Stopped dallas/)
  assert.equal(calls('dallas'), before)
  const cost = model.bill().nanoCredits / 1e11
  for (const flags of [[], ['--copilot']]) {
    assert.deepEqual(pluck((await json('list', ...flags)).batches, 'estimatedCost'), [cost])
  }

  const { statusLine } = JSON.parse(fs.readFileSync(path.join(home, 'settings.json'), 'utf8'))
  const shown = promisify(exec)(statusLine.command, { ...where, env: { ...where.env, NO_COLOR: '1' } })
  shown.child.stdin.end(
    JSON.stringify({ cwd: where.cwd, transcript_path: path.join(home, 'session-state', summary.batchId) }),
  )
  const [head, members] = (await shown).stdout.split('\n')
  assert.equal(head, `$${cost.toFixed(4)} · dallas aborted: over budget`)
  assert.match(members, /squad \$0\.0400 · 🛑 dallas \$0\.\d000 \(1\d\d%\) · ✅ ripley \$0\.0600 \(10%\)/)

  await ours('uninstall')
  assert.doesNotMatch(await copilot('Now dallas', '--continue'), /Stopped/)
  assert.ok(calls('dallas') > before)
})

it('counts what a session spent before it was installed, and explains each stop of the whole', async (t) => {
  const { ours, json, copilot, calls } = await start(t, { budget: { perBatchUsd: 0.05, action: 'abort' } })
  await copilot('Start ripley', '--agent', 'squad')
  await ours('install')
  const output = await copilot('Now dallas', '--continue')
  assert.match(output, /Stopped squad: the batch has reached its budget of \$0\.0500 with \$0\.0[89]00/)
  assert.equal(output.match(/Stopped/g).length, 1)
  const [logged, transcript] = [await json('summary'), await json('summary', '--copilot')]
  assert.deepEqual(
    [logged.totals.estimatedCost, logged.warnings, calls('dallas')],
    [transcript.totals.estimatedCost, [], 0],
  )
  assert.deepEqual(states(logged)[0], ['squad', 'aborted', 'over budget'])
})

it('follows a budget that is set in mid-work, and keeps it while the file has a mistake', async (t) => {
  const save = (text) => bash(`echo '${text}' > .squad/config.json`)
  const budget = JSON.stringify({ observe: { budget: { perSubagentUsd: 0.45, action: 'abort' } } })
  const dallas = {
    ...scripts.dallas,
    steps: (turn) => [save(budget), save('{')][turn.index] ?? scripts.dallas.steps(turn),
  }
  const { ours, json, copilot, calls } = await start(t, {}, { dallas })
  await ours('install')
  const output = await copilot('Start dallas')
  assert.ok([5, 6].includes(calls('dallas')), `${calls('dallas')} calls`)
  assert.equal(output.match(/the budget stays as it was/g).length, 1)
  assert.deepEqual(states(await json('summary'))[1], OVER)
})

it("makes no .squad/, and exports where the user's own settings say so", async (t) => {
  const { ours, json, copilot, home, where } = await start(t)
  const [users, repositorys] = [await receiver(t), await receiver(t)]
  await ours('install')
  project({ 'squad-observe.json': `// Mine.\n{ "export": { "otlp": "${users.url}" } }` }, home)
  await copilot('Start ripley')
  assert.ok(!fs.existsSync(path.join(where.cwd, '.squad')))
  assert.ok(pluck(users.spans(), 'name').includes('invoke_agent ripley'))

  fs.rmSync(path.join(home, 'squad-observe.json'))
  project({ '.squad/config.json': { observe: { export: { otlp: repositorys.url } } } }, where.cwd)
  assert.match(await copilot('Now nobody', '--continue'), /`export`\s+can't\s+be\s+set/)
  const { totals } = await json('summary', '--dir', path.join(home, 'squad-observe', 'logs'))
  assert.deepEqual([totals.estimatedCost, repositorys.requests], [0.09, []])
})

it("says once that it can't load, and lets the CLI work", async (t) => {
  const { ours, copilot, home } = await start(t)
  await ours('install')
  fs.rmSync(path.join(home, 'squad-observe'), { recursive: true })
  const output = await copilot('Start ripley')
  assert.deepEqual(
    [output.match(/squad-observe could not load/g).length, output.includes('That is all.')],
    [1, true],
  )
})

it("leaves a coordinator's sessions to that coordinator's own observer", async (t) => {
  const { ours, json, clientOptions, sessionOptions } = await start(t, {})
  await ours('install')
  const client = new CopilotClient(clientOptions)
  t.after(() => client.forceStop())
  await (await client.createSession(sessionOptions)).sendAndWait({ prompt: 'Start nobody' })
  await client.stop()
  assert.deepEqual((await json('list')).batches, [])
})
