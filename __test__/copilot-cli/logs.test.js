'use strict'

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { logFile } = require('../support/logs.js')
const { causes } = require('../support/observer.js')
const { copilotLogs, recordings } = require('../support/recordings.js')
const { RuntimeLog, metric, running } = require('../support/runtime-log.js')
const { TOKEN } = require('../support/secrets.js')
const { total } = require('../support/values.js')

const NIGHT_MS = 10 * 3_600_000

const fixture = (name) => summarize(copilotLogs.write(name))
const statuses = ({ agents }) => agents.map(({ agentName, status }) => `${agentName} ${status}`)

const summarizeText = (text) => summarize(logFile(text))

describe('the logs of the real CLI', () => {
  for (const [name, { costBySubagentName, ...bill }] of Object.entries(copilotLogs.expected)) {
    test(`${name} gives the model's bill, by member`, async () => {
      const { totals, agents, warnings } = await fixture(name)
      for (const [field, value] of Object.entries(bill)) assert.equal(totals[field], value, field)
      assert.deepEqual([totals.costSource, totals.callsWithoutUsage, warnings], ['billed', 0, []])
      assert.equal(agents[0].agentName, 'squad')
      for (const [member, cost] of Object.entries(costBySubagentName)) {
        const rows = agents.filter(({ agentName }) => agentName === member)
        const sum = total(rows, (row) => row.estimatedCost)
        assert.ok(Math.abs(sum - cost) < 1e-12, `${member}: ${sum}`)
      }
    })
  }

  test('a finished session matches its shutdown, under its own id', async () => {
    const { state, sessions } = await fixture('cli-team')
    assert.deepEqual(
      [state, sessions.map(({ sessionId, validation }) => [sessionId, validation.status])],
      ['finished', [['86c487b7-e571-4aa4-8e8a-21091cce19f2', 'match']]],
    )
  })

  test('a killed session names who was at work, and on what', async () => {
    const summary = await fixture('cli-killed')
    assert.equal(summary.state, 'crashed')
    assert.deepEqual(statuses(summary), ['squad interrupted', 'ripley completed', 'dallas interrupted'])
    assert.deepEqual(summary.failure.pending, ['a call to gpt-4.1'])
  })

  test("autopilot's prompts to itself are one loop, which ends with the session", async () => {
    const summary = await fixture('cli-autopilot')
    assert.deepEqual(causes(summary), ['loop'])
    assert.equal(summary.diagnostics[0].repeats.count, 6)
    assert.notEqual(summary.diagnostics[0].clearedAt, null)
  })
})

describe('a log with only totals', () => {
  const figures = (metrics) => ({ ...metrics, sdkCost: null })
  const rows = ({ agents }) => agents.map((row) => [row.apiCalls, row.inputTokens, row.estimatedCost])

  for (const name of ['compaction', 'resume', 'subagents']) {
    test(`${name} gives the figures of its recording, and has nothing to validate them against`, async () => {
      const [ours, recorded] = [await fixture(name), await summarize(recordings.write(name))]
      assert.deepEqual(figures(ours.totals), figures(recorded.totals))
      assert.deepEqual(rows(ours), rows(recorded))
      assert.deepEqual([ours.sessions[0].validation.status, ours.warnings], ['unavailable', []])
    })
  }
})

describe('a file that someone collected', () => {
  /** What must be the same however often an event is in the file. */
  const once = ({ totals, agents, sessions, diagnostics }) => ({ totals, agents, sessions, diagnostics })

  for (const name of copilotLogs.names) {
    test(`${name} counts once with every event twice, and with the whole of it twice`, async () => {
      const lines = copilotLogs.lines(name)
      const expected = once(await fixture(name))
      assert.deepEqual(once(await summarizeText(lines.flatMap((line) => [line, line]).join('\n'))), expected)
      assert.deepEqual(once(await summarizeText([...lines, ...lines].join('\n'))), expected)
    })
  }

  test('a long session counts once when it is there twice', async () => {
    const log = new RuntimeLog().prompt()
    for (let index = 0; index < 1500; index++) log.tool('view', { path: `${index}.md` }).endTool()
    assert.deepEqual(once(await summarizeText(log.text + log.text)), once(await summarizeText(log.text)))
  })

  test('several sessions add up, and the time after a kill is no stall', async () => {
    const all = await summarizeText(copilotLogs.names.flatMap(copilotLogs.lines).join('\n'))
    const each = await Promise.all(copilotLogs.names.map(fixture))
    assert.deepEqual(
      all.sessions,
      each.flatMap(({ sessions }) => sessions),
    )
    const inputTokens = total(each, ({ totals }) => totals.inputTokens)
    assert.equal(all.totals.inputTokens, inputTokens)
    assert.deepEqual(causes(all), ['loop'])
  })
})

describe('the state of a session', () => {
  test('is working while a tool runs', async () => {
    const summary = await running(new RuntimeLog().prompt().tool('bash', { command: 'npm test' }))
    assert.deepEqual([summary.state, statuses(summary)], ['live', ['squad tool']])
  })

  test('is waiting after its last turn, and a night of that is no stall', async () => {
    const log = new RuntimeLog().prompt().turn({ credits: 1 }).wait(NIGHT_MS).prompt().turn({ credits: 1 })
    const summary = await running(log)
    assert.deepEqual([summary.state, statuses(summary), causes(summary)], ['live', ['squad waiting'], []])
  })

  test('is waiting once the task is declared complete, or a person has refused a tool', async () => {
    const done = new RuntimeLog().prompt().tool('task_complete', {}).add('session.task_complete').endTool()
    const refused = new RuntimeLog().prompt().tool('bash', { command: 'rm -r build' })
    refused.add('permission.requested', { requestId: 'r' })
    refused.add('permission.completed', { requestId: 'r', result: { kind: 'denied-interactively-by-user' } })
    for (const log of [done, refused.endTool()])
      assert.deepEqual(statuses(await running(log)), ['squad waiting'])
  })

  test('is delegating until a member in the background has ended', async () => {
    const log = new RuntimeLog().prompt().spawn('ripley').endTool().turn().answer({ agentId: 'ripley' })
    assert.equal(statuses(await running(log))[0], 'squad delegating')
    log.add('assistant.turn_end', {}, 'ripley').add('subagent.completed', {}, 'ripley')
    assert.deepEqual(statuses(await running(log)), ['squad waiting', 'ripley completed'])
  })

  test('is a stall when a tool really hangs', async () => {
    const log = new RuntimeLog().prompt().tool('bash', { command: 'npm test' }).wait(60_000).endTool()
    assert.equal(causes(await running(log))[0], 'tool')
  })

  test('is killed when the process that marked it is gone, even at rest', async () => {
    const { pid } = spawnSync(process.execPath, ['--version'])
    const busy = await summarize(new RuntimeLog().prompt().tool('bash', {}).write({ pid }))
    const resting = await summarize(new RuntimeLog().prompt().turn().write({ pid }))
    assert.deepEqual([busy.state, statuses(busy)], ['crashed', ['squad interrupted']])
    assert.deepEqual([resting.state, statuses(resting)], ['crashed', ['squad completed']])
  })

  test('is finished after a resume, however long ago it was killed', async () => {
    const log = new RuntimeLog().prompt().tool('bash', {}).resume().prompt().turn()
    const summary = await summarize(log.shutdownAfter(1).write())
    assert.deepEqual([summary.state, summary.failure, causes(summary)], ['finished', null, []])
    assert.ok(summary.elapsedMs < 1000)
  })
})

test("a secret in the runtime's log is in no part of its summary", async () => {
  const log = new RuntimeLog({ cwd: `/home/${TOKEN}` }).add('subagent.selected', { agentName: TOKEN })
  log.prompt(`Use ${TOKEN}`).spawn(TOKEN, { credits: 1 }).add('session.error', { message: TOKEN }, TOKEN)
  const models = { [TOKEN]: metric(1, 10, 1) }
  log.resume().prompt().turn()
  log.shutdown(models, { agentMetrics: { other: { agentDisplayName: TOKEN, modelMetrics: models } } })
  const text = JSON.stringify(await summarize(log.write()))
  assert.match(text, /Use \[REDACTED/i)
  assert.ok(!text.includes(TOKEN))
})
