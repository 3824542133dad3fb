'use strict'

// Unfinished work is never "completed", and every wait is put down to what was waited for.

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { run, runJson } = require('../support/command.js')
const { assertEveryWay, call, work } = require('../support/every-way.js')
const { logFile } = require('../support/logs.js')
const { causes, statuses } = require('../support/observer.js')
const { copilotEndings } = require('../support/recordings.js')
const { RuntimeLog, running } = require('../support/runtime-log.js')
const { jsonLines, pluck } = require('../support/values.js')

const status = ({ agents }) => agents[0].status
const real = copilotEndings.write
const answer = ['assistant.message', { content: 'Done.' }]

describe('in a log of the real CLI', () => {
  for (const [name, expected] of Object.entries(copilotEndings.expected)) {
    test(`${name} has finished, and fails the gate if an agent failed`, async () => {
      const { code, stdout } = await run(['summary', real(name), '--json', '--fail-on', 'error,crash'])
      const [summary, hasFailed] = [JSON.parse(stdout), Object.values(expected).includes('failed')]
      assert.deepEqual([summary.state, statuses(summary), code], ['finished', expected, hasFailed ? 3 : 0])
    })
  }

  test('the failure has its reason', async () => {
    assert.match((await summarize(real('autopilot-gave-up'))).failure.message, /autopilot ran out of turns/)
    assert.match((await summarize(real('cut-off-at-credit-limit'))).failure.message, /40\/30 AI credits/)
  })

  test('a quick loop is named, and each member has a context gauge', async () => {
    const { diagnostics, agents } = await summarize(real('quick-loop-and-failure'))
    assert.deepEqual(
      diagnostics.map((found) => [found.cause, found.subagentName]),
      [['loop', 'dallas']],
    )
    assert.deepEqual(
      agents.map(({ context }) => context.limit),
      [64_000, 64_000, 64_000],
    )
  })

  test("--agent takes a member's name in any letter case", async () => {
    const file = real('quick-loop-and-failure')
    const { steps } = await runJson(['timeline', file, '--agent', 'RIPLEY'])
    assert.deepEqual([...new Set(steps.map((step) => step.subagentName))], ['ripley'])
    assert.match((await run(['timeline', file, '--agent', 'Ripley'])).stdout, /^(?![^]*dallas)[^]*ripley/)
    const replay = (...more) => run(['replay', file, '--speed', 'max', '--agent', 'Ripley', ...more])
    const records = jsonLines((await replay('--json')).stdout)
    assert.deepEqual(
      [new Set(records.map((record) => record.agentId)).size, records[0].type],
      [1, 'subagent.started'],
    )
    const { estimatedCost } = (await summarize(file)).agents[1]
    const lastLine = (await replay()).stdout.trimEnd().split('\n').at(-1)
    assert.ok(lastLine.includes(`$${estimatedCost.toFixed(4)} billed`))
    assert.match((await run(['timeline', file, '--agent', 'ash'])).stderr, /it has Squad, dallas, ripley/)
  })
})

describe('work ends', () => {
  const limit = ['session.warning', { warningType: 'session_limits', message: 'Session limit reached.' }]
  const anotherTurn = [['assistant.turn_start'], call(), answer]
  const claim = (data) => ['session.task_complete', data]
  const again = [['user.message', { isAutopilotContinuation: true }], ...anotherTurn]
  const blocked = claim({ outcome: 'blocked', success: false, summary: 'I need the key.' })
  const capped = ['session.autopilot_objective_changed', { status: 'cap_reached' }]
  const declined = [
    ['session_limits_exhausted.requested', { requestId: 'q' }],
    ['session_limits_exhausted.completed', { requestId: 'q', response: { action: 'cancel' } }],
  ]
  const error = (errorType, more) => ['session.error', { errorType, message: 'It broke.', ...more }]
  for (const [expected, when, events] of [
    ['failed', 'it is blocked', work(call(), blocked)],
    ['failed', 'it is blocked and says so once more', work(call(), blocked, ...anotherTurn)],
    ['failed', 'the limit is reached', work(call(), limit)],
    ['failed', "autopilot's credits run out", work(call(), ['abort', { reason: 'autopilot_credit_limit' }])],
    ['failed', 'autopilot stops before the task is done', work(call(), answer, ...again)],
    [
      'failed',
      'the next prompt fails before it begins',
      [...work(call(), answer), error('quota', { originatingMessageId: 'm' })],
    ],
    ['completed', 'autopilot gets the task done', work(call(), answer, ...again, claim({ success: true }))],
    ['failed', 'the person declines to raise the limit', work(call(), ...declined)],
    ['failed', 'autopilot reaches its cap after an answer', work(call(), answer, capped)],
    ['failed', 'its claim to be done is rejected', work(call(), claim({ outcome: 'continue' }))],
    ['failed', 'an MCP error is all that its prompt gets', work(error('mcp'))],
    ['completed', 'the work goes on without an MCP server', work(error('mcp'), call(), answer)],
    ['completed', 'its last call passes the limit', work(call(), limit, answer)],
    ['completed', 'it hears of the limit after its last answer', work(call(), answer, limit)],
    ['completed', 'the limit is raised', work(call(), limit, ...anotherTurn)],
    ['completed', 'a later prompt gets past the block', [...work(call(), blocked), ...work(call(), answer)]],
    ['completed', 'an error comes after it', [...work(call(), answer), error('unheard_of')]],
    ['completed', 'an extension logs an error meanwhile', work(call(), error('notification'), answer)],
    ['completed', 'the model answers after an error', work(error('unheard_of'), call(), answer)],
  ]) {
    test(`as ${expected} when ${when}`, (t) =>
      assertEveryWay(t, events, (summary) => [status(summary), summary.failure !== null], [
        expected,
        expected === 'failed',
      ]))
  }

  test("with the agent's own reason for a block", async () => {
    const { code, stderr } = await run(['summary', logFile(work(call(), blocked)), '--fail-on', 'error'])
    assert.deepEqual(
      [code, stderr],
      [3, 'squad-observe: --fail-on error: Ripley failed: blocked: I need the key.\n'],
    )
  })

  test("in the runtime's log, an MCP error after the work is only a warning, and a model's error fails it", async () => {
    const answered = new RuntimeLog().prompt().turn({ credits: 1 })
    const after = await summarize(answered.addEvent(error('mcp')).write())
    assert.deepEqual([status(after), pluck(after.warnings, 'code')], ['completed', ['runtime_error']])
    const unanswered = new RuntimeLog().prompt().add('assistant.turn_start').add('assistant.turn_end')
    assert.equal(status(await summarize(unanswered.addEvent(error('query')).write())), 'failed')
  })

  test("as failed in the runtime's log too, wherever among its turns the block is told", async () => {
    const before = new RuntimeLog().prompt().tool('task_complete', {}).addEvent(blocked).endTool().turn()
    const after = new RuntimeLog().prompt().turn().addEvent(blocked)
    for (const log of [before, after]) assert.equal(status(await summarize(log.write())), 'failed')
  })

  test('as completed for a member that answers after an error', async () => {
    const log = new RuntimeLog().prompt().spawn('ripley').addEvent(error('query'), 'ripley')
    log
      .add('assistant.message', { model: 'gpt-4.1' }, 'ripley')
      .add('subagent.completed', {}, 'ripley')
      .endTool()
    assert.deepEqual(statuses(await summarize(log.turn().write())), {
      squad: 'completed',
      ripley: 'completed',
    })
  })

  test('as failed only once autopilot has stopped prompting itself, not between two of its turns', async () => {
    const log = new RuntimeLog().prompt().turn().addEvent(again[0]).turn()
    assert.equal((await running(log)).failure, null)
    assert.equal(status(await running(log.wait(10_000).add('session.info'))), 'failed')
  })
})

describe('the time', () => {
  for (const [asked, answered] of [
    ['session_limits_exhausted.requested', 'session_limits_exhausted.completed'],
    ['mcp.oauth_required', 'mcp.oauth_completed'],
    ['auto_mode_switch.requested', 'auto_mode_switch.completed'],
  ]) {
    test(`after ${asked} is a wait for a person`, async () => {
      const events = work(
        [asked, { requestId: 'q' }, { ts: 2000 }],
        [answered, { requestId: 'q' }, { ts: 62_000 }],
      )
      const stamps = [0, 1000, 2000, 62_000, 62_100].map((ms) => ({ ts: 1_798_000_000_000 + ms }))
      const summary = await summarize(
        logFile(events.map(([type, data], index) => [type, data, stamps[index]])),
      )
      assert.deepEqual([summary.agents[0].time.peopleMs, causes(summary)], [60_000, ['user_input']])
      assert.match(summary.diagnostics[0].message, /^Ripley waited 1m 00s for an answer/)
    })
  }

  test("after a sign-in that the work doesn't wait for is the model's", async () => {
    const log = new RuntimeLog()
      .prompt()
      .add('mcp.oauth_required', { requestId: 'q' })
      .add('assistant.turn_start')
    const { time } = (await running(log.wait(19_990).addEvent(answer))).agents[0]
    assert.deepEqual([time.peopleMs, time.modelMs], [10, 20_000])
  })

  test('in a question that is asked after the work leaves the agent completed', (t) => {
    const signIn = [
      ['mcp.oauth_required', { requestId: 'q' }],
      ['mcp.oauth_completed', { requestId: 'q' }],
    ]
    return assertEveryWay(t, [...work(call(), answer), ...signIn], status, 'completed')
  })

  test("in ask_user is a person's in the timeline too", async () => {
    const file = new RuntimeLog()
      .prompt()
      .tool('ask_user', { question: 'Which?' })
      .wait(9000)
      .endTool()
      .turn()
      .write()
    const { steps } = await runJson(['timeline', file])
    const waits = steps.filter(({ kind }) => kind !== 'model').map((step) => [step.kind, step.durationMs])
    assert.deepEqual(waits, [['person', (await summarize(file)).agents[0].time.peopleMs]])
  })

  test('in a background command ends when it is stopped', async () => {
    const log = new RuntimeLog().prompt().tool('bash', { command: 'npm run dev' })
    const content = '<command started in background with shellId: w>'
    log.add('tool.execution_complete', { toolCallId: 'call', result: { content } }).add('assistant.turn_end')
    log.wait(3000).tool('stop_bash', { shellId: 'w' }).endTool().wait(120_000).turn()
    const [slowest] = (await summarize(log.write())).agents[0].slowestTools
    assert.deepEqual([slowest.argument, slowest.durationMs], ['npm run dev', 3060])
  })

  test("of a sub-agent that has no turns is its model's", async () => {
    const log = new RuntimeLog().prompt().spawn('ada')
    for (const toolCallId of ['a', 'b']) {
      log.wait(34_990).add('assistant.message', { toolRequests: [{ name: 'view' }] }, 'ada')
      log.add('tool.execution_start', { toolCallId, toolName: 'view' }, 'ada')
      log.add('tool.execution_complete', { toolCallId }, 'ada')
    }
    const summary = await running(log)
    assert.deepEqual([summary.agents[1].time.modelMs, causes(summary)], [70_000, ['model', 'model']])
  })

  test('in many short steps counts the calls that have no usage yet', async () => {
    const log = new RuntimeLog().prompt()
    for (let step = 0; step < 11; step++)
      log
        .tool('view', { path: `${step}.md` })
        .wait(2900)
        .endTool()
    assert.match((await running(log)).diagnostics[0].message, /\(11 model calls, 11 tool calls so far\)/)
  })

  test('of a slow tool is in the summary at its whole length', async () => {
    const file = new RuntimeLog()
      .prompt()
      .tool('bash', { command: 'make' })
      .wait(120_000)
      .endTool()
      .turn()
      .write()
    assert.match((await run(['summary', file])).stdout, /running `bash: make`[^]*\(2m 00s in all\)/)
  })
})

describe('a call that fails the same way', () => {
  const attempt = (exitCode) => [
    ['assistant.turn_start'],
    call({ credits: 1 }),
    ['tool.execution_start', { toolCallId: 't', toolName: 'bash', arguments: { command: 'make' } }],
    ['tool.execution_complete', { toolCallId: 't', shellExecution: { exitCode } }],
  ]
  for (const [what, exitCodes, expected] of [
    ['five times running is a loop at once', [2, 2, 2, 2, 2], ['loop']],
    ['four times is no loop yet', [2, 2, 2, 2], []],
    ['with a success between is no loop', [2, 2, 2, 0, 2, 2], []],
  ]) {
    test(what, (t) => assertEveryWay(t, work(...exitCodes.flatMap(attempt)), causes, expected))
  }
})

test('a live burn rate is that of the present work, not of the idle time before it', async () => {
  const log = new RuntimeLog().prompt().turn({ credits: 1 }).wait(600_000).prompt()
  for (let step = 0; step < 10; step++)
    log
      .tool('view', { path: `${step}` }, { credits: 7 })
      .wait(2940)
      .endTool()
  const { costPerMinute, recentCostPerMinute } = await running(log)
  assert.deepEqual([costPerMinute.toFixed(2), recentCostPerMinute.toFixed(2)], ['0.07', '1.40'])
})
