'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { stripVTControlCharacters } = require('node:util')
const { run, start } = require('../support/command.js')
const { call } = require('../support/every-way.js')
const { crashedBatch, linesOf, logFile } = require('../support/logs.js')
const { scratch } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')

const IDLE = ['session.idle']
const FAILING = [
  ['user.message', { content: 'Fix the login test' }],
  call(),
  ['tool.execution_start', { toolCallId: 't1', toolName: 'bash', arguments: { command: 'npm test' } }],
  ['tool.execution_complete', { toolCallId: 't1', success: true }],
  ['tool.execution_start', { toolCallId: 't2', toolName: 'view', arguments: { path: 'login.js' } }],
  ['session.error', { message: 'quota exceeded' }],
]

/** A sub-agent that makes one call, and ends with an event of this type. */
function spawn(id, end) {
  const named = { toolCallId: id, agentName: 'task', agentDisplayName: 'Dallas', error: 'gave up' }
  return [
    ['subagent.started', named, { agentId: id }],
    call({}, { agentId: id }),
    [end, named, { agentId: id }],
  ]
}

async function shown(log, ...args) {
  const { code, stdout, stderr } = await run(['summary', log, ...args])
  assert.equal(code, 0, stderr)
  return stdout
}

describe('the text of a summary', () => {
  test('tells of the outcome and the first failure before the cost', async () => {
    const text = await shown(logFile(FAILING))
    const inOrder = [
      /Ripley +❌ error: quota exceeded/,
      /When +12:00:05, at line 6 of the log/,
      /Prompt +Fix the login test/,
      /Last actions +.*npm test/,
      /Pending +.*login\.js/,
      /Ripley +1 +1,000 +0% +100 +~\$0\.0028/,
      /gpt-4\.1 +1 +1,000 +0% +100 +~\$0\.0028/,
      /~\$0\.0028 +1 +1,100 +Ripley +Fix the login test/,
      /1\.0s +Ripley +bash +npm test/,
    ]
    assert.match(text, new RegExp(inOrder.map(({ source }) => source).join('[^]*')))
  })

  test('shows a member that was spawned several times as one, with the count', async () => {
    const spawns = ['completed', 'completed', 'failed'].flatMap((end, n) => spawn(`a${n}`, `subagent.${end}`))
    const text = await shown(logFile([['user.message'], ...spawns, IDLE]))
    assert.match(text, /Dallas ×3 +1 of 3: ❌ error: gave up/)
    assert.match(text, /Dallas ×3 +3 +3,000 +0% +300 +~\$0\.0084/)
  })

  test('shows what is unknown as unknown', async () => {
    const text = await shown(logFile([['assistant.usage', { model: 'home-made' }], IDLE]))
    assert.match(text, /Ripley +1 +unknown +unknown +unknown/)
    assert.doesNotMatch(text, /\$0/)
  })

  test("one model's missing usage casts no doubt on another's", async () => {
    const billed = call({ credits: 1 })
    const text = await shown(logFile([billed, ['assistant.usage', { model: 'home-made' }], IDLE]))
    assert.match(text, /gpt-4\.1 +1 +1,000 +0% +100 +\$0\.0100\n +home-made +1 +unknown +unknown +unknown/)
  })

  test('never cuts a figure, however narrow the terminal', async () => {
    const log = logFile([call({ inputTokens: 123_456_789_012, outputTokens: 123_456_789_012 }), IDLE])
    const { stdout } = await run(['summary', log], { env: { COLUMNS: '20' } })
    assert.match(stdout, /Ripley +1 +123,456,789,012 +0% +123,456,789,012 +~\$[\d,]+\.\d\d\n/)
  })

  test('has the time split, compactions, diagnostics and validation of real runs, within the width', async () => {
    const dir = scratch()
    const expected = {
      compaction: /Where the time went\n.*Compaction[^]*Compactions\n.*Tokens cut[^]*\n {2}match for/,
      'waiting-on-people': /Where the time went\n.*People[^]*Diagnostics\n {2}\d\d:\d\d:\d\d /,
      team: /Code changes\n.*\+\d+ -\d+ in \d+ files?/,
    }
    for (const [name, pattern] of Object.entries(expected)) {
      const { stdout } = await run(['summary', recordings.write(name, dir)], { env: { COLUMNS: '80' } })
      assert.match(stdout, pattern)
      assert.doesNotMatch(stdout, /^.{81}/mu)
    }
  })

  test("an agent's words never act on the terminal or on Markdown", async () => {
    const words = '\x1b[2J\x1b]0;x\x07 | <img src=x> [a](b) @everyone\n# Title'
    const log = logFile([
      ['user.message', { content: words }, { agent: words }],
      call({ model: words }, { agent: words }),
      ['session.error', { message: words }, { agent: words }],
    ])
    const text = await shown(log)
    assert.doesNotMatch(text.replaceAll('\n', ''), /\p{Cc}/u)
    const colored = await run(['summary', log], { env: { FORCE_COLOR: '1' } })
    assert.notEqual(colored.stdout, text)
    assert.equal(stripVTControlCharacters(colored.stdout), text)

    const markdown = await shown(log, '--markdown')
    assert.match(markdown, /^## Batch sample[^]*^\| Agent \| Calls .*\n\| :-- \| --: /m)
    assert.ok(markdown.includes('\\| \\<img src=x\\> \\[a\\](b) `@everyone` `#` Title'))
    assert.doesNotMatch(markdown, /(?<!\\)[<[]|(?<!`)@|^# /m)
  })
})

describe('the gate of --max-cost and --fail-on', () => {
  const shutdown = [
    'session.shutdown',
    { modelMetrics: { 'gpt-4.1': { requests: { count: 9 }, usage: {} } } },
  ]
  const retried = [
    ['user.message'],
    ...spawn('a', 'subagent.failed'),
    ...spawn('b', 'subagent.completed'),
    IDLE,
  ]
  const PROMPT = ['user.message']
  const end = (reason, droppedEvents = 0) => ['observe.end', { reason, losses: { droppedEvents } }]
  const gone = (reason) => ['observe.session_end', { reason }]
  const cases = [
    ['a cost at the limit', [call(), IDLE], '--max-cost=0.0028'],
    ['a batch without a call', [['user.message'], IDLE], '--max-cost=0'],
    ['a cost above the limit', [call(), IDLE], '--max-cost=0.002', /~\$0\.0028 is above \$0\.0020/],
    ['a cost just above it', [call(), IDLE], '--max-cost=0.002799', /\$0\.0028 is above \$0\.002799/],
    ['an unknown cost', [call({ model: 'home-made' }), IDLE], '--max-cost=9', /cost is unknown/],
    ['a partial cost', [call(), call({ model: 'home-made' }), IDLE], '--max-cost=9', /cost is partial/],
    ['an empty file', '', '--max-cost=9', /--max-cost: the cost is unknown without any record/],
    ['a damaged line', `${linesOf([call()])}\n{"ts":1,"ty\n`, '--max-cost=9', /in doubt \(1 damaged line\)/],
    ['a damaged gap', [call(), ['observe.gap', { usage: 3 }]], '--max-cost=9', /in doubt \(1 damaged line\)/],
    ['dropped events', [call(), end('close', 2)], '--max-cost=9', /in doubt \(2 dropped events\)/],
    [
      'a bad token count',
      [call({ cacheWriteTokens: '9' })],
      '--max-cost=9',
      /in doubt \(1 bad token count\)/,
    ],
    ['an error', FAILING, '--fail-on=error', /Ripley failed: quota exceeded/],
    ['an error that was not asked about', FAILING, '--fail-on=crash,mismatch'],
    ['an error that the agent got over', [...FAILING, ['user.message'], call(), IDLE], '--fail-on=error'],
    ['a sub-agent that failed and was run again', retried, '--fail-on=error'],
    ['a log that stops mid-work', FAILING.slice(0, 3), '--fail-on=error,crash', /--fail-on crash/],
    ['a close() in mid-work', [PROMPT, end('close')], '--fail-on=crash'],
    ['a forceStop() in mid-work', [PROMPT, gone('runtime_stopped'), end('close')], '--fail-on=crash'],
    ['an exit in mid-work', [PROMPT, end('exit')], '--fail-on=crash', /Ripley was at work when/],
    [
      'a runtime that died',
      [PROMPT, gone('runtime_lost'), end('close')],
      '--fail-on=crash',
      /Ripley was at work/,
    ],
    [
      'a session that was resumed after that',
      [PROMPT, gone('runtime_lost'), PROMPT, end('close')],
      '--fail-on=crash',
    ],
    ['a mismatch', [call(), IDLE, shutdown], '--fail-on=mismatch', /usage of Ripley differs/],
  ]
  for (const [name, events, flag, reason] of cases) {
    test(`${reason ? 'fails' : 'passes'} ${name}`, async () => {
      const { code, stdout, stderr } = await run(['summary', logFile(events), '--json', flag])
      assert.equal(code, reason ? 3 : 0)
      assert.match(stderr, reason ?? /^$/)
      assert.equal(JSON.parse(stdout).batchId, 'sample')
    })
  }

  test('gives every reason, a line each', async (t) => {
    const { log } = await crashedBatch(t)
    const { stderr } = await run(['summary', log, '--max-cost', '0', '--fail-on', 'crash'])
    assert.match(stderr, /^squad-observe: --max-cost.*\nsquad-observe: --fail-on crash.*\n$/)
  })

  test('still fails when nobody reads the summary', async () => {
    const { child, ended } = start(['summary', '-', '--fail-on', 'error'])
    child.stdout.destroy()
    child.stdin.end(linesOf(FAILING).join('\n'))
    assert.equal((await ended).code, 3)
  })

  test('refuses a limit or a check that means nothing', async () => {
    const flags = ['--max-cost=NaN', '--max-cost=-1', '--max-cost=', '--max-cost=1,5', '--fail-on=eror']
    for (const flag of flags) {
      assert.equal((await run(['summary', flag])).code, 2, flag)
    }
  })
})
