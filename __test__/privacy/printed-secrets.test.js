'use strict'

// What is printed from a log, and the streamed pieces that must not reach one.

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { emissions, replay, summarize } = require('squad-observe')
const { assertFails, run, runJson } = require('../support/command.js')
const { finishedBatch, logFile } = require('../support/logs.js')
const { event, observe, readEvents, scratch, usage } = require('../support/observer.js')
const { project } = require('../support/project.js')
const { recordings } = require('../support/recordings.js')
const { TOKEN, TOKEN_BODY } = require('../support/secrets.js')
const { collect, jsonLines, pluck } = require('../support/values.js')

const replayed = async (log, options) =>
  (await run(['replay', log, '--json', '--speed', 'max'], options)).stdout

/** A failed run with `text` in each prompt, task, argument, error and path. */
const runWith = (text) => [
  [
    'session.start',
    { sessionId: 's1', context: { cwd: `/${text}`, repository: 'acme/shop', branch: 'main' } },
  ],
  ['session.mcp_servers_loaded', { servers: [{ name: 'tracker', status: 'failed', error: text }] }],
  ['user.message', { content: text }],
  ['assistant.intent', { intent: text }],
  [
    'tool.execution_start',
    { toolCallId: 'a', toolName: 'task', arguments: { name: 'Dallas', prompt: text } },
  ],
  ['subagent.started', { toolCallId: 'a', agentDescription: text }, { agentId: 'sub' }],
  ['assistant.usage', usage().data, { agentId: 'sub' }],
  ['subagent.failed', { toolCallId: 'a', error: text }, { agentId: 'sub' }],
  ['tool.execution_complete', { toolCallId: 'a', success: false, error: { message: text } }],
  [
    'tool.execution_start',
    { toolCallId: 'b', toolName: 'find', mcpServerName: 'tracker', arguments: { query: text } },
  ],
  ['tool.execution_complete', { toolCallId: 'b', success: false, error: { message: text } }],
  ['tool.execution_start', { toolCallId: 'c', toolName: 'bash', arguments: { command: text } }],
  ['tool.execution_complete', { toolCallId: 'c', success: false, error: { code: 'denied', message: text } }],
  ['tool.execution_start', { toolCallId: 'd', toolName: 'bash', arguments: { command: text } }],
  ...Array.from({ length: 120 }, () => ['unheard.of', { note: text }]),
  ['observe.warning', { code: 'log_unwritable', message: text }],
  ['session.error', { message: text }],
  ['session.shutdown', { codeChanges: { linesAdded: 1, linesRemoved: 0, filesModified: [`/x/${text}`] } }],
]

const HEADER = [
  'observe.start',
  { version: 1, batchId: 'old', capture: 'standard' },
  { agent: '', session: '' },
]

/** All that the commands and the library give of a log. */
async function everythingPrinted(log, options) {
  const commands = [
    'summary',
    'summary --json',
    'summary --markdown --content',
    'timeline --text',
    'timeline --json',
    'replay --speed max',
    'replay --speed max --json',
    'export --capture standard -o -',
  ]
  const results = await Promise.all(commands.map((command) => run([...command.split(' '), log], options)))
  for (const { code, stdout, stderr } of results)
    assert.ok(code === 0 && /redacted/.test(stdout), stdout + stderr)
  return results.map(({ stdout, stderr }) => stdout + stderr).join('')
}

describe('no secret is printed', () => {
  const forms = `mysql -p${TOKEN_BODY} ${TOKEN}`

  for (const [source, events] of [
    ['a log that something else wrote', runWith(forms)],
    ['a log of ours that weaker rules wrote', [HEADER, ...runWith(forms)]],
  ]) {
    test(`from ${source}`, async () => {
      const log = logFile(events)
      const snapshots = []
      const onSnapshot = (each) => snapshots.push(each)
      const records = await collect(replay(log, { speed: Infinity, onSnapshot }))
      const printed =
        JSON.stringify([records, snapshots, await summarize(log)]) + (await everythingPrinted(log))
      assert.equal(records.length, events.length)
      assert.equal(printed.includes(TOKEN_BODY), false)
    })
  }

  test("from the Copilot runtime's own log", async () => {
    const bare = runWith(forms).map(([type, data], at) => ({ type, data, timestamp: new Date(at * 1000) }))
    const home = project({
      'session-state/s1/events.jsonl': bare.map((each) => `${JSON.stringify(each)}\n`).join(''),
    })
    const { stdout } = await run(['replay', 's1', '--copilot', '--json', '--speed', 'max'], {
      env: { COPILOT_HOME: home },
    })
    assert.equal(jsonLines(stdout)[2].data.content, 'mysql -p[redacted] [redacted]')
    assert.equal(stdout.includes(TOKEN_BODY), false)
  })

  test('that a pattern added since the log was written names, and no figure changes', async (t) => {
    const cwd = scratch()
    const { observer, log, dir } = observe(t, { dir: path.join(cwd, 'logs'), build: { name: 'for EMP-1' } })
    const events = runWith('ask EMP-3').filter(([type]) => type !== 'observe.warning')
    for (const agent of ['EMP-1', 'EMP-2']) {
      for (const each of events) observer.record(agent, `of ${agent}`, event(...each))
    }
    const { totals } = await observer.close()
    const redact = ['EMP-[0-9]', '[0-9a-f-]{36}', 'usage|Tokens']
    project({ '.squad/config.json': { observe: { redact } } }, cwd)

    const others = [await runJson(['status', log], { cwd }), await runJson(['list', '--dir', dir], { cwd })]
    assert.doesNotMatch((await everythingPrinted(log, { cwd })) + JSON.stringify(others), /EMP-/)
    for (const read of [log, logFile(await replayed(log, { cwd }))]) {
      const summary = await runJson(['summary', read], { cwd })
      assert.deepEqual([summary.totals, summary.sessions.length], [totals, 2])
    }
  })

  test("from a build's emissions", async (t) => {
    const { observer, log } = observe(t, { build: { name: 'shop' } })
    observer.record('Ripley', 's', event('user.message', { content: 'go' }))
    observer.record('Ripley', 's', event('assistant.intent', { intent: 'the-old-text' }))
    await observer.close()
    fs.writeFileSync(log, fs.readFileSync(log, 'utf8').replaceAll('the-old-text', TOKEN))
    const printed = JSON.stringify(await collect(emissions(log)))
    assert.deepEqual([printed.includes('[redacted]'), printed.includes(TOKEN_BODY)], [true, false])
  })

  test('from a line with an escaped secret, a key given twice, or great depth', async () => {
    const log = logFile(
      [
        `"data":{"text":"\\u0067hp_${TOKEN_BODY}"}`,
        `"data":{"text":"${TOKEN}","text":"plain"}`,
        `"data":{"deep":${'['.repeat(120)}"${TOKEN}"${']'.repeat(120)}}`,
        `"data":{"deep":${'['.repeat(300)}"${TOKEN}"${']'.repeat(300)}}`,
        `"${TOKEN}":1,"password":"${TOKEN_BODY}","observe":{"other":"${TOKEN}"}`,
      ]
        .map((fields) => `{"ts":1,"agent":"a","session":"s","type":"custom",${fields}}\n`)
        .join(''),
    )
    const stdout = await replayed(log)
    assert.deepEqual([jsonLines(stdout).length, stdout.includes(TOKEN_BODY)], [5, false])
  })

  test('and a line without one is replayed to the letter', async () => {
    const line =
      '{ "ts": 1, "type": "custom", "data": {"id": 18446744073709551615, "ratio": 1.0, "é": "\\u00e9"} }\n'
    assert.equal(await replayed(logFile(line)), line)
  })
})

describe('streamed pieces', () => {
  const cut = (text) => text.match(/[^]{1,5}/g)
  const STREAMED = `DB_PASSWORD=${TOKEN_BODY}\n`
  const streams = [
    ['tool.shell_output', 'text', { ephemeral: true }],
    ['tool.shell_output', 'text', {}],
    ['ui.ephemeral_query', 'chunk', {}],
    ['brand.new_stream', 'bit', { ephemeral: true }],
  ]
  const pieces = streams.flatMap(([type, key, flag], stream) =>
    cut(STREAMED).map((piece, sequence) => [
      type,
      { toolCallId: `t${stream}`, sequence, [key]: piece },
      flag,
    ]),
  )
  const textless = pieces.map(([, { toolCallId, sequence }]) => ({ toolCallId, sequence }))

  test('keep only their ids and numbers in the default log, whatever the shape of the event', async (t) => {
    const { observer, log } = observe(t)
    for (const each of pieces) observer.record('Ripley', 's', event(...each))
    for (const [type, data, flag] of pieces) observer.record('Ripley', 's', { type, ...data, ...flag })
    const odd = { part: { text: 'piece', size: 5 }, bytes: [112, 105], texts: ['piece'] }
    observer.record('Ripley', 's', event('brand.new_stream', odd, { note: 'piece', ephemeral: true }))
    observer.record('Ripley', 's', event('brand.new_stream', 'piece', { ephemeral: true }))
    await observer.close()
    assert.deepEqual(pluck(readEvents(log), 'data'), [...textless, ...textless, { part: { size: 5 } }, {}])
    assert.doesNotMatch(fs.readFileSync(log, 'utf8'), /piece/)
  })

  test('lose their text in a standard copy', async () => {
    const { stdout } = await run(['export', logFile([HEADER, ...pieces]), '--capture', 'standard', '-o', '-'])
    assert.deepEqual(pluck(jsonLines(stdout).slice(1), 'data'), textless)
  })

  test('do not join up to a secret in a replay', async () => {
    const texts = [
      STREAMED,
      `use ${TOKEN} now`,
      `postgres://app:${TOKEN_BODY}@db/app`,
      'The token is renewed every hour.',
    ]
    const interleaved = texts
      .flatMap((text, call) => cut(text).map((piece, at) => [at, { toolCallId: `t${call}`, text: piece }]))
      .toSorted(([a], [b]) => a - b)
    const records = jsonLines(
      await replayed(logFile(interleaved.map(([, data]) => ['tool.shell_output', data]))),
    )
    const joined = texts.map((_, call) =>
      records
        .filter(({ data }) => data.toolCallId === `t${call}`)
        .map(({ data }) => data.text)
        .join('')
        .replace(/(\[redacted\])+/, '…'),
    )
    assert.deepEqual(joined, ['DB_PASSWORD=…\n', 'use g… now', 'postgres://app:…', texts[3]])
  })

  test('are told from whole events, which keep their text', async (t) => {
    const { observer, log } = observe(t)
    const whole = [
      'assistant.intent',
      'user_input.requested',
      'mcp.oauth_required',
      'session.title_changed',
      'reasoning',
    ]
    for (const type of whole)
      observer.record('Ripley', 's', event(type, { text: 'kept' }, { ephemeral: true }))
    observer.record('Ripley', 's', event('brand.new', { text: 'kept' }, { ephemeral: false }))
    await observer.close()
    assert.deepEqual(
      readEvents(log).map(({ data }) => data.text),
      Array(6).fill('kept'),
    )
  })

  test('are the only events of the recordings whose text is left out for being ephemeral', async (t) => {
    const entries = recordings.names
      .flatMap((name) => recordings.entries(name))
      .filter((each) => each.event.ephemeral)
    const logs = []
    for (const ephemeral of [true, false]) {
      const { observer, log } = observe(t)
      for (const { agent, session, event: each } of entries)
        observer.record(agent, session, { ...each, ephemeral })
      await observer.close()
      logs.push(readEvents(log).map(({ type, data }) => ({ type, data })))
    }
    assert.deepEqual(logs[0], logs[1])
  })
})

describe('summary --markdown', () => {
  test('holds names and figures, and text only with --content', async () => {
    const log = logFile(runWith('private'))
    const [plain, full] = await Promise.all(
      [[], ['--content']].map((more) => run(['summary', log, '--markdown', ...more])),
    )
    const sections = (markdown) => markdown.split('\n### ').slice(1)
    const titles = (parts) => parts.map((part) => part.split('\n')[0])
    assert.deepEqual(titles(sections(full.stdout).filter((part) => part.includes('private'))), [
      'Outcome',
      'First failure',
      'Costliest tasks',
      'Costliest prompts',
      'Slowest tools',
      'Denied calls',
      'MCP servers',
      'Diagnostics',
      'Workspaces',
      'Code changes',
      'Warnings',
    ])
    assert.deepEqual(titles(sections(plain.stdout)), titles(sections(full.stdout)))
    assert.doesNotMatch(plain.stdout, /private/)
    assert.match(plain.stdout, /Dallas[^]*\$0\.0028[^]*held up by a tool[^]*acme\/shop on main/)
  })

  test('is the only form that takes --content', async (t) => {
    const { log } = await finishedBatch(t)
    await assertFails(['summary', log, '--content'], 2, /--markdown/)
  })
})
