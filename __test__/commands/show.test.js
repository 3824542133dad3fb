'use strict'

const assert = require('node:assert/strict')
const { execFileSync } = require('node:child_process')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { claudeHome } = require('../support/claude.js')
const { BIN, assertFails, run, runJson } = require('../support/command.js')
const { Conversation } = require('../support/conversation.js')
const { environment } = require('../support/environment.js')
const { event, observe, scratch, usage } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { RuntimeLog } = require('../support/runtime-log.js')
const { TOKEN, TOKEN_BODY } = require('../support/secrets.js')
const { stuckTeam } = require('../support/stuck-team.js')
const { pluck } = require('../support/values.js')

const entries = async (...args) => (await runJson(['show', ...args])).agents.flatMap((agent) => agent.entries)
const printed = async (args, options) => (await run(args, options)).stdout

/** The log of an observer that heard the same events. */
async function observed(t, log, options) {
  const { observer, log: file } = observe(t, options)
  log.lines.forEach((line) => observer.record('squad', 's', JSON.parse(line)))
  await observer.close()
  return file
}

test("a member's repeats are one line, with the cause and the end of the output", async () => {
  const text = await printed(['show', 'BO', stuckTeam().write()])
  assert.match(text, /^bo, a sub-agent of squad · ✅ completed · 2026-12-01 · 11 model calls/m)
  assert.match(
    text,
    /✓ view: seed.sh .*\n.*· Try number 1\. .*\n.*✗ bash: sh seed.sh \(exit 1\) ×8 +80ms +\$0\.0359\n/,
  )
  assert.match(
    text,
    /│ ERROR: relation users does not exist\n +│ … 15 more lines\n(.*at step\d+.*\n){5}.*✓ view: db.js/,
  )
  assert.doesNotMatch(text, /Try number 2|exit code|README/)
})

test('--full has each repeat, with all its arguments and output', async () => {
  const all = await entries('bo', stuckTeam().write(), '--full')
  const runs = all.filter(({ text }) => text === 'sh seed.sh')
  assert.deepEqual([runs.length, all.filter(({ kind }) => kind === 'said').length], [8, 8])
  assert.deepEqual(
    [runs[7].arguments, runs[7].output.trimEnd().split('\n').length],
    [{ command: 'sh seed.sh' }, 21],
  )
})

test('a cycle of steps folds, and different failures do not', async () => {
  const log = new RuntimeLog().prompt()
  const member = new Conversation(log, 'ana')
  for (let round = 0; round < 3; round++) member.run('npm test', 'no', 1).run('cat err.log')
  member.run('make', '3 failed', 1).run('make', '2 failed', 1).end()
  const tools = (await entries('ana', log.write())).filter(({ kind }) => kind === 'tool')
  assert.deepEqual(
    tools.map(({ text, count }) => `${text} ${count}`),
    ['npm test 3', 'cat err.log 3', 'make 1', 'make 1'],
  )
})

test('each recorded agent has all its tool calls, and a running cost that ends at its own', async () => {
  for (const name of ['team', 'subagents', 'parallel-tools', 'credits']) {
    const log = recordings.write(name)
    const { agents } = await runJson(['summary', log])
    for (const agent of new Set(pluck(agents, 'agentName'))) {
      for (const told of (await runJson(['show', agent, log])).agents) {
        const calls = told.entries
          .filter(({ kind }) => kind === 'tool')
          .reduce((sum, { count }) => sum + count, 0)
        const { kind, costSoFar } = told.entries.at(-1)
        assert.deepEqual(
          [calls, kind, costSoFar],
          [told.toolCalls, 'end', told.estimatedCost],
          `${name} ${agent}`,
        )
      }
    }
  }
})

for (const [name, kind, line] of [
  ['waiting-on-people', 'wait', /\? Asked for permission: .* \d\.\ds/],
  ['retries', 'retry', /! A model call failed.*\(\d{3}\)/],
  ['compaction', 'compaction', /≡ Compaction: [\d,]+ tokens removed/],
]) {
  test(`a ${kind} is a step of the story`, async () => {
    const log = recordings.write(name)
    const names = new Set(pluck((await runJson(['summary', log])).agents, 'agentName'))
    const texts = await Promise.all([...names].map((agent) => printed(['show', agent, log])))
    assert.match(texts.join(''), line)
  })
}

test('a command that fails in the background is failed, and the call that reads it names it', async () => {
  const log = new RuntimeLog().prompt()
  const lead = new Conversation(log)
  lead.tool('bash', { command: 'make' }, '<command started in background with shellId: 7>')
  log.add('system.notification', { kind: { type: 'shell_completed', shellId: '7', exitCode: 2 } })
  lead.tool('read_bash', { shellId: '7' }, 'no rule\n<shellId: 7 completed with exit code 2>').end()
  assert.match(
    await printed(['show', 'squad', log.write()]),
    /✗ bash: make \(exit 2\).*\n.*✗ read_bash: make .*\n +│ no rule/,
  )
})

test('a request that a rule granted at once is only in the full story', async () => {
  const waits = async (...flags) =>
    (await entries('ripley', recordings.write('parallel-tools'), ...flags)).some(
      ({ kind }) => kind === 'wait',
    )
  assert.deepEqual([await waits(), await waits('--full')], [false, true])
})

test('a call that looks in on a sub-agent names it', async () => {
  const log = new RuntimeLog().prompt()
  const { agentId } = new Conversation(log, 'ana').end()
  new Conversation(log).tool('read_agent', { agent_id: agentId }, `Agent ${agentId} is done`).end()
  const text = await printed(['show', 'squad', log.write(), '--full'])
  assert.match(text, /read_agent: ana[^]*Agent ana is done/)
  assert.ok(!text.includes(agentId))
})

test("a fork's story leaves out what it copied, and a killed agent's ends as interrupted", async () => {
  const [parent, home] = [new RuntimeLog().prompt('First').turn(), scratch()]
  const fork = parent.fork().prompt('Second').tool('bash', { command: 'sleep 9' })
  parent.write({ home })
  assert.deepEqual(
    (await entries('squad', fork.write({ home }))).map(({ text, name, outcome }) => [text ?? name, outcome]),
    [
      ['Second', 'done'],
      ['sleep 9', 'unfinished'],
      ['interrupted', 'unfinished'],
    ],
  )
})

test('under metadata capture it has the steps, and says that the log kept no text', async (t) => {
  const log = await observed(t, stuckTeam(), { capture: 'metadata' })
  assert.match(await printed(['show', 'bo', log]), /`metadata` capture[^]*✗ bash \(exit 1\) ×8/)
  assert.equal((await runJson(['show', 'bo', log])).agents[0].hasText, false)
})

test('text is redacted, stays text, and fits 40 columns', async () => {
  const log = new RuntimeLog().prompt(`Use ${TOKEN}`)
  const output = `\x1b]0;title\x07\x1b[2J日本語 ${TOKEN} ${'long'.repeat(30)}`
  new Conversation(log)
    .tool('bash', { command: 'env', password: 'hunter2hunter2' }, `${output}\n<exited with exit code 1>`)
    .end()
  for (const flags of [[], ['--full'], ['--full', '--json']]) {
    const text = await printed(['show', 'squad', log.write(), ...flags], { env: { COLUMNS: '40' } })
    assert.ok(!['\x1b', '\x07', TOKEN_BODY, 'hunter2'].some((part) => text.includes(part)), text)
    assert.ok(flags.includes('--json') || text.split('\n').every((line) => line.length <= 40), text)
  }
})

test('without a log it takes the latest that has the agent, and names the others if none has', async () => {
  const home = scratch()
  fs.utimesSync(stuckTeam().write({ home }), 1, 1)
  new RuntimeLog().prompt().delegate('cy').turn().write({ home })
  const options = { env: { COPILOT_HOME: home } }
  assert.match(await printed(['show', 'bo', '--copilot', '--all'], options), /^Batch 0a1b2c3d\n/)
  await assertFails(['show', 'di', '--copilot', '--all'], 1, /no agent named "di"; it has cy, squad/, options)
})

test("a Claude sub-agent's story has its prompt and its tool calls", async () => {
  const options = { env: claudeHome('subagents').env }
  const { agents } = await runJson(['show', 'find the callers', '--claude', '--all', '--full'], options)
  const [first, ...rest] = agents[0].entries
  assert.deepEqual(
    [first.kind, rest.some(({ kind }) => kind === 'prompt'), rest.at(-1).name],
    ['prompt', false, 'completed'],
  )
  assert.ok(rest.some(({ kind, arguments: given, output }) => kind === 'tool' && given && output))
})

test("summary's first failure has the failing output, and a show command that works", async () => {
  const cwd = scratch()
  const log = stuckTeam({ error: 'Gave up' })
  fs.writeFileSync(path.join(cwd, "it's.jsonl"), log.text.replaceAll('"bo"', '"-b $(o)"'))
  const summary = (...flags) => printed(['summary', "it's.jsonl", ...flags], { cwd })
  const text = await summary()
  assert.match(text, /Output +bash: sh seed.sh\n +│ ERROR: relation users does not exist\n/)
  assert.doesNotMatch(await summary('--markdown'), /relation users|squad-observe show/)
  assert.match(await summary('--markdown', '--content'), /relation users/)
  if (process.platform === 'win32') return
  const command = text.match(/Next: squad-observe (.*)/)[1]
  const options = { cwd, env: environment(), encoding: 'utf8' }
  assert.match(
    execFileSync('sh', ['-c', `"$0" "$1" ${command}`, process.execPath, BIN], options),
    /● failed: Gave up/,
  )
})

test('a failed call that later succeeded is not blamed for a failure', async (t) => {
  const { observer, record, log } = observe(t)
  record(event('user.message'), usage())
  for (const [toolCallId, code] of [
    ['a', 1],
    ['b', 0],
  ]) {
    record(event('tool.execution_start', { toolCallId, toolName: 'bash', arguments: { command: 'make' } }))
    const content = `output\n<exited with exit code ${code}>`
    record(event('tool.execution_complete', { toolCallId, success: true, result: { content } }))
  }
  record(event('session.error', { message: 'Out of quota' }))
  await observer.close()
  const [, failure] = (await printed(['summary', log])).match(/First failure\n([^]*?)\n\n/)
  assert.match(failure, /Out of quota[^]*Next: squad-observe show Ripley /)
  assert.doesNotMatch(failure, /Output/)
})
