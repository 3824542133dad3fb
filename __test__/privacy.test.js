'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { host } = require('./support/host.js')
const { event, observe, readEvents, scratch, until, usage } = require('./support/observer.js')
const { recordings } = require('./support/recordings.js')

const BODY = 'Zq7Kp2Lm9Xw4Rt6Yb1Nc8Vd3Hf5Jg0AsE2uT'
const TOKEN = ['ghp', BODY].join('_')

function everythingIn(dir) {
  return fs
    .readdirSync(dir)
    .map((file) => fs.readFileSync(path.join(dir, file), 'utf8'))
    .join('\n')
}

for (const capture of ['standard', 'full', 'metadata']) {
  test(`under ${capture} capture a secret reaches no file, snapshot or listener, wherever it stands`, async (t) => {
    const { observer, dir, diagnostics, warnings } = observe(t, { capture, slowAfterMs: 50 })
    observer.on('snapshot', () => assert.fail(TOKEN))
    const record = (...parts) => observer.record(`Ripley ${TOKEN}`, `s ${TOKEN}`, event(...parts))
    record('user.message', { content: `use ${TOKEN}` })
    record(
      `custom ${TOKEN}`,
      { [TOKEN]: [{ password: BODY, credentials: { any: [BODY] } }] },
      { id: TOKEN, extra: TOKEN },
    )
    record('assistant.usage', { ...usage().data, model: TOKEN })
    record('tool.execution_start', { toolCallId: 'a', toolName: 'task', arguments: { name: TOKEN } })
    record('subagent.started', { toolCallId: 'a', agentDescription: TOKEN }, { agentId: TOKEN })
    record('tool.execution_start', {
      toolCallId: 'b',
      toolName: 'bash',
      arguments: { command: `curl -u me:${BODY} https://me:${BODY}@x.test ${TOKEN}` },
    })
    await until(() => diagnostics.length > 0 && warnings.length > 1)
    await observer.flush()
    const live = observer.snapshot()
    record('session.error', { message: `bad "apiKey":"${BODY}"` })
    await observer.close()

    assert.equal(JSON.stringify([live, diagnostics, warnings, everythingIn(dir)]).includes(BODY), false)
    assert.ok(live.agents[0].agentName.startsWith('Ripley'))
  })
}

test('a secret is redacted before its string is cut, wherever the cut falls', async (t) => {
  const { observer, dir, log } = observe(t)
  for (let offset = 0; offset < 50; offset++) {
    const content = `${'. '.repeat(680)}${' '.repeat(offset)}${TOKEN} ${'. '.repeat(2000)}${TOKEN} ${' '.repeat(offset)}${'. '.repeat(225)}`
    observer.record('Ripley', 's', event('assistant.message', { content }))
  }
  observer.record(
    'Ripley',
    's',
    event('assistant.message', { content: `${' '.repeat(2 ** 20 - 20)}${TOKEN}${' '.repeat(2 ** 24)}` }),
  )
  await observer.close()
  assert.doesNotMatch(everythingIn(dir), new RegExp(`${BODY.slice(0, 5)}|${BODY.slice(-5)}`))
  assert.match(readEvents(log)[0].data.content, /^\. .*…\[cut from 5892 characters\]….*\. $/)
})

test("the encoder's own cut of a vast string leaves no start of a secret", async (t) => {
  const { observer, dir } = observe(t, { capture: 'full' })
  observer.record(
    'Ripley',
    's',
    event('custom', { content: `${' '.repeat(2 ** 20 - 12)}${TOKEN}${' '.repeat(2 ** 24)}` }),
  )
  await observer.close()
  assert.equal(everythingIn(dir).includes(BODY.slice(0, 5)), false)
})

test("the values of secret-looking variables and the user's patterns are redacted, and ordinary text is not", async () => {
  const ordinary = 'commit 9fceb02d0ae598e95dc970b74767f19372d61af8 used 4096 tokens; max_tokens=512'
  const run = host(
    async (text) => {
      const observer = createObserver({ batchId: 'batch', redact: [/ticket-\d+/i, 'acme-[a-z]+'] })
      observer.record(
        'Ripley',
        's',
        event('assistant.message', {
          content: `${process.env.DEPLOY_TOKEN} TICKET-42 acme-internal ${text}`,
        }),
      )
      await observer.close()
    },
    { env: { DEPLOY_TOKEN: 'correct horse battery' }, argument: ordinary },
  )
  await run.ended
  assert.equal(readEvents(run.log)[0].data.content, `[redacted] [redacted] [redacted] ${ordinary}`)
})

test("a pattern of the user's that matches ids, types and the SDK's keys changes no figure", async (t) => {
  const { observer, log } = observe(t, { redact: [/[0-9a-f-]{36}/, /token|usage|cost/i] })
  const [first, second] = [usage({ myToken: 1 }), usage()]
  for (const each of [first, second, first]) observer.record('Ripley', each.id, each)
  const { totals, sessions } = await observer.close()
  assert.deepEqual([totals.inputTokens, totals.estimatedCost, sessions.length], [2000, 0.0056, 2])
  assert.doesNotMatch(fs.readFileSync(log, 'utf8'), new RegExp(`${first.id}|myToken`))
})

test('a summary of a log that something else wrote holds no secret', async () => {
  const file = path.join(scratch(), 'foreign.jsonl')
  const events = [
    event('user.message', { content: TOKEN }),
    event('tool.execution_start', { toolName: 'bash', arguments: { command: TOKEN } }),
    event('session.error', { message: TOKEN }),
  ]
  fs.writeFileSync(
    file,
    events.map((each) => `${JSON.stringify({ ts: 1, agent: TOKEN, session: 's', ...each })}\n`).join(''),
  )
  const summary = await summarize(file)
  assert.equal(summary.failure.prompt, '[redacted]')
  assert.equal(JSON.stringify(summary).includes(BODY), false)
})

test('text that a host may print holds no escape, control or bidi character', async (t) => {
  const { observer, diagnostics } = observe(t, { slowAfterMs: 50 })
  const command = 'ls\x1b[2J\x1b]0;title\x07\u009b1m\u202egnp.exe\r\nmore'
  observer.record(
    'Rip\x1b[31mley',
    's',
    event('tool.execution_start', { toolCallId: 't', toolName: 'bash', arguments: { command } }),
  )
  await until(() => diagnostics.length)
  assert.match(diagnostics[0].message, /^Ripley has been running `bash: ls\]0;title1mgnp\.exe more`/)
})

describe('standard capture', () => {
  test('leaves out payloads that only repeat others, without reading them', async (t) => {
    const { observer, log } = observe(t)
    let reads = 0
    const data = Object.defineProperty({ messageId: 'm' }, 'deltaContent', {
      enumerable: true,
      get: () => reads++,
    })
    observer.record('Ripley', 's', event('assistant.message_delta', data))
    await observer.flush()
    assert.deepEqual([readEvents(log)[0].data, reads], [{ messageId: 'm' }, 0])
  })
})

describe('metadata capture', () => {
  test('keeps nothing of an event type or a field that it does not know', async (t) => {
    const { observer, log } = observe(t, { capture: 'metadata' })
    observer.record('Ripley', 's', event('brand.new', { model: 'private', pin: 1234 }, { note: 'private' }))
    observer.record('Ripley', 's', event('brand.new', 'private'))
    observer.record(
      'Ripley',
      's',
      usage({ note: 'private', apiCallId: { nested: 'private' }, copilotUsage: 'private' }),
    )
    await observer.flush()
    assert.deepEqual(
      readEvents(log).map(({ data }) => data),
      [{}, {}, usage().data],
    )
    assert.doesNotMatch(fs.readFileSync(log, 'utf8'), /private/)
  })

  test('keeps no prompt, argument, output or path of any recording', async (t) => {
    const { observer, log } = observe(t, { capture: 'metadata' })
    for (const { agent, session, event: each } of recordings.names.flatMap((name) =>
      recordings.entries(name),
    )) {
      observer.record(agent, session, each)
    }
    await observer.close()
    const texts = new Set(fs.readFileSync(log, 'utf8').match(/"(?:[^"\\]|\\.)*"/g))
    // Names and ids have no spaces or slashes, save the display name of a built-in agent.
    assert.deepEqual(
      [...texts].filter((text) => /[ /[]/.test(text)),
      [],
    )
  })
})
