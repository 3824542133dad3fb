'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { loadBinding } = require('../../lib/native.js')
const { run } = require('../support/command.js')
const { scratch } = require('../support/observer.js')
const { configured, project } = require('../support/project.js')
const { copilotEndings, copilotLogs } = require('../support/recordings.js')
const { RuntimeLog } = require('../support/runtime-log.js')
const { TOKEN } = require('../support/secrets.js')

const inputFor = (log, cwd, more) => JSON.stringify({ transcript_path: path.dirname(log), cwd, ...more })

/** Runs it in this process, which is quick enough to do after every line of a log. */
function statusLine(log, { cwd = path.dirname(log), cache = scratch(), env, input } = {}) {
  const folders = { COPILOT_HOME: cache, XDG_CACHE_HOME: cache, LOCALAPPDATA: cache }
  const host = { cwd, env: { ...folders, NO_COLOR: '1', ...env } }
  return loadBinding().statusLine(inputFor(log, cwd, input), JSON.stringify(host))
}

const team = () => new RuntimeLog({ at: Date.now() }).prompt().delegate('ripley', { credits: 2 })
/** A line that means nothing, and is long enough for a new bookmark to be made after it. */
const padding = `${JSON.stringify({ type: 'system.message', timestamp: '', data: { content: 'x'.repeat(270_000) } })}\n`
const padded = (line) => `${line}\n${padding.replace('""', JSON.stringify(JSON.parse(line).timestamp))}`

test("it shows the cost, each member's state, the budgets' shares and who needs a person", async () => {
  const log = team()
    .spawn('dallas', { credits: 2 })
    .answer({ agentId: 'dallas', credits: 9, callsTools: true })
    .add(
      'permission.requested',
      { requestId: 'p', permissionRequest: { kind: 'shell', fullCommandText: `rm ${TOKEN} \x1b[2J` } },
      'dallas',
    )
    .write()
  const cwd = configured({ budget: { perBatchUsd: 1, perSubagentUsd: 0.1 } })
  const { code, stdout, stderr } = await run(['statusline'], {
    input: inputFor(log, cwd),
    env: { NO_COLOR: '1' },
  })
  assert.deepEqual([code, stderr], [0, ''])
  assert.deepEqual(stdout.split('\n'), [
    '$0.1500 · 15% of $1.00 · dallas needs permission: shell: rm [redacted]',
    '👥 squad $0.0400 · 🔐 dallas $0.0900 (90%) · ✅ ripley $0.0200 (20%)',
    '',
  ])
})

test('it names a member that was stopped for its budget, or that loops', () => {
  const cwd = configured({ budget: { perSubagentUsd: 0.05, action: 'abort' } })
  const log = team().spawn('dallas', { credits: 1 })
  for (let round = 0; round < 6; round++) {
    log.answer({ agentId: 'dallas', credits: 1, callsTools: true })
    log.add('tool.execution_start', { toolCallId: `c${round}`, toolName: 'bash', arguments: {} }, 'dallas')
    log.add('tool.execution_complete', { toolCallId: `c${round}`, success: false }, 'dallas')
  }
  assert.match(statusLine(log.write(), { cwd }), /^\S+ · dallas is in a loop\n/)
  log.add('subagent.completed', { cancelled: true }, 'dallas')
  assert.match(
    statusLine(log.write(), { cwd }),
    /^\S+ · dallas aborted: over budget\n.*🛑 dallas \$0.0600 \(120%\)/,
  )
})

test('a crowd keeps to two lines, with those at work among the ones shown', () => {
  const log = team()
  for (let index = 0; index < 30; index++) log.delegate(`member-${index}`, { credits: 3 })
  const [, members, end] = statusLine(log.spawn('zoe', { credits: 1 }).write(), {
    env: { COLUMNS: '80' },
  }).split('\n')
  assert.match(members, /squad.*zoe.* · \+\d+ more$/)
  assert.deepEqual([members.length <= 80, end], [true, ''])
})

test("where the log has no cost yet, it shows the CLI's own", () => {
  const [log, input] = [new RuntimeLog().prompt().turn().write(), { ai_used: { total_nano_aiu: 24e9 } }]
  assert.deepEqual([statusLine(log), statusLine(log, { input })], ['cost unknown\n', '$0.2400\n'])
})

test("a new fork doesn't show its parent's cost, which the CLI's own total still has", () => {
  const parent = new RuntimeLog().prompt().turn({ credits: 24 })
  const [fork, home] = [parent.fork(), scratch()]
  parent.write({ home })
  const options = { input: { ai_used: { total_nano_aiu: 24e9 } }, env: { COPILOT_HOME: home } }
  assert.doesNotMatch(statusLine(fork.write({ home }), options), /0\.24/)
})

test('it exits 0 and says what is wrong, whatever it is given', async () => {
  const garbage = path.join(project({ 'events.jsonl': 'no log\n'.repeat(1e6) }), 'events.jsonl')
  for (const [input, expected] of [
    ['', /needs the Copilot CLI's JSON/],
    ['{"transcript_path": 5', /needs the Copilot CLI's JSON/],
    [inputFor(path.join(scratch(), 'absent', 'events.jsonl')), /no cost yet/],
    [inputFor(garbage), /events\.jsonl/],
    [inputFor(team().write(), project({ '.squad/config.json': '{' })), /\$0\.0400.*a setting is ignored/],
  ]) {
    const { code, stdout, stderr } = await run(['statusline'], { input })
    assert.deepEqual([code, stderr], [0, ''])
    assert.match(stdout, expected)
  }
})

for (const fixtures of [copilotLogs, copilotEndings]) {
  for (const name of fixtures.names) {
    test(`bookmarks in ${name} change nothing that is shown, at any line`, () => {
      const [small, large] = [path.join(scratch(), 'events.jsonl'), path.join(scratch(), 'events.jsonl')]
      const options = {
        cwd: configured({ budget: { perBatchUsd: 1, perSubagentUsd: 0.1 } }),
        cache: scratch(),
      }
      for (const [index, line] of fixtures.lines(name).entries()) {
        fs.appendFileSync(small, `${line}\n`)
        fs.appendFileSync(large, index % 7 === 3 ? padded(line) : `${line}\n`)
        assert.equal(statusLine(large, options), statusLine(small, options), `after line ${index + 1}`)
      }
    })
  }
}

test('a bookmark spares reading what lies before it, holds no text, and yields to a rewind', () => {
  const log = team()
  for (let index = 0; index < 20; index++) log.delegate('ripley', { credits: 1 })
  log
    .prompt('A secret plan')
    .turn({ credits: 1 })
    .add('system.message', { content: 'x'.repeat(270_000) })
  const [file, cache] = [log.write(), scratch()]
  assert.match(statusLine(file, { cache }), /^\$0\.4500/)
  const [bookmark] = fs.readdirSync(cache, { recursive: true }).filter((name) => name.endsWith('.bookmark'))
  assert.doesNotMatch(fs.readFileSync(path.join(cache, bookmark), 'utf8'), /secret plan/)

  const text = fs.readFileSync(file, 'utf8').replace('"totalNanoAiu":2000000000', '"totalNanoAiu":9000000000')
  fs.writeFileSync(file, text)
  assert.match(statusLine(file, { cache }), /^\$0\.4500/)
  fs.writeFileSync(file, text.replaceAll('xxx"}', 'yyy"}'))
  assert.match(statusLine(file, { cache }), /^\$0\.5200/)
})

test('list prices are remembered between runs, and give way to your own rates', () => {
  const usage = { model: 'gpt-4.1', inputTokens: 1000, outputTokens: 100, isByok: true }
  const [log, cache] = [new RuntimeLog().prompt().add('session.usage_record', { usage }).write(), scratch()]
  assert.equal(statusLine(log, { cache }), '~$0.0028\n')
  assert.ok(fs.readdirSync(cache, { recursive: true }).some((name) => name.endsWith('.prices')))
  assert.equal(statusLine(log, { cache }), '~$0.0028\n')
  const cwd = configured({ rates: { 'gpt-4.1': { input: 0.01, output: 0.1 } } })
  assert.equal(statusLine(log, { cache, cwd }), '~$0.0200\n')
})
