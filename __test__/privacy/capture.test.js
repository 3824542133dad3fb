'use strict'

const assert = require('node:assert/strict')
const fs = require('node:fs')
const path = require('node:path')
const { describe, test } = require('node:test')
const { summarize } = require('squad-observe')
const { host } = require('../support/host.js')
const { logFile } = require('../support/logs.js')
const { event, observe, readEvents, until, usage } = require('../support/observer.js')
const { recordings } = require('../support/recordings.js')
const { TOKEN, TOKEN_BODY } = require('../support/secrets.js')
const { pluck } = require('../support/values.js')

function everythingIn(dir) {
  const texts = fs.readdirSync(dir).map((file) => fs.readFileSync(path.join(dir, file), 'utf8'))
  return texts.join('\n')
}

for (const capture of ['standard', 'full', 'metadata']) {
  test(`under ${capture} capture a secret reaches no file, snapshot or listener, wherever it stands`, async (t) => {
    const { observer, dir, diagnostics, warnings } = observe(t, { capture, slowAfterMs: 50 })
    observer.on('snapshot', () => assert.fail(TOKEN))
    const record = (...parts) => observer.record(`Ripley ${TOKEN}`, `s ${TOKEN}`, event(...parts))
    record('user.message', { content: `use ${TOKEN}` })
    record(
      `custom ${TOKEN}`,
      { [TOKEN]: [{ password: TOKEN_BODY, credentials: { any: [TOKEN_BODY] } }] },
      { id: TOKEN, extra: TOKEN },
    )
    record('assistant.usage', { ...usage().data, model: TOKEN })
    record('tool.execution_start', { toolCallId: 'a', toolName: 'task', arguments: { name: TOKEN } })
    record('subagent.started', { toolCallId: 'a', agentDescription: TOKEN }, { agentId: TOKEN })
    record('tool.execution_start', {
      toolCallId: 'b',
      toolName: 'bash',
      arguments: { command: `curl -u me:${TOKEN_BODY} https://me:${TOKEN_BODY}@x.test ${TOKEN}` },
    })
    await until(() => diagnostics.length > 0 && warnings.length > 1)
    await observer.flush()
    const live = observer.snapshot()
    record('session.error', { message: `bad "apiKey":"${TOKEN_BODY}"` })
    await observer.close()

    assert.equal(JSON.stringify([live, diagnostics, warnings, everythingIn(dir)]).includes(TOKEN_BODY), false)
    assert.ok(live.agents[0].agentName.startsWith('Ripley'))
  })
}

test('a secret is redacted before its string is cut, wherever the cut falls', async (t) => {
  const { observer, record, dir, log } = observe(t)
  for (let offset = 0; offset < 50; offset++) {
    const content = `${'. '.repeat(680)}${' '.repeat(offset)}${TOKEN} ${'. '.repeat(2000)}${TOKEN} ${' '.repeat(offset)}${'. '.repeat(225)}`
    record(event('assistant.message', { content }))
  }
  record(event('assistant.message', { content: `${' '.repeat(2 ** 20 - 20)}${TOKEN}${' '.repeat(2 ** 24)}` }))
  await observer.close()
  assert.doesNotMatch(everythingIn(dir), new RegExp(`${TOKEN_BODY.slice(0, 5)}|${TOKEN_BODY.slice(-5)}`))
  assert.match(readEvents(log)[0].data.content, /^\. .*…\[cut from 5892 characters\]….*\. $/)
})

test("the encoder's own cut of a vast string leaves no start of a secret", async (t) => {
  const { observer, record, dir } = observe(t, { capture: 'full' })
  record(event('custom', { content: `${' '.repeat(2 ** 20 - 12)}${TOKEN}${' '.repeat(2 ** 24)}` }))
  await observer.close()
  assert.equal(everythingIn(dir).includes(TOKEN_BODY.slice(0, 5)), false)
})

test("the values of secret-looking variables and the user's patterns are redacted, and ordinary text is not", async () => {
  const ordinary = 'commit 9fceb02d0ae598e95dc970b74767f19372d61af8 used 4096 tokens; max_tokens=512'
  const main = async (text) => {
    const observer = createObserver({ batchId: 'batch', redact: [/ticket-\d+/i, 'acme-[a-z]+'] })
    const content = `${process.env.DEPLOY_TOKEN} TICKET-42 acme-internal ${text}`
    observer.record('Ripley', 's', event('assistant.message', { content }))
    await observer.close()
  }
  const run = host(main, { env: { DEPLOY_TOKEN: 'correct horse battery' }, argument: ordinary })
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
  const events = [
    event('user.message', { content: TOKEN }),
    event('tool.execution_start', { toolName: 'bash', arguments: { command: TOKEN } }),
    event('session.error', { message: TOKEN }),
  ]
  const lines = events.map((each) => `${JSON.stringify({ ts: 1, agent: TOKEN, session: 's', ...each })}\n`)
  const summary = await summarize(logFile(lines.join('')))
  assert.equal(summary.failure.prompt, '[redacted]')
  assert.equal(JSON.stringify(summary).includes(TOKEN_BODY), false)
})

test('text that a host may print holds no escape, control or bidi character', async (t) => {
  const { observer, diagnostics } = observe(t, { slowAfterMs: 50 })
  const command = 'ls\x1b[2J\x1b]0;title\x07\u009b1m\u202egnp.exe\r\nmore'
  const call = { toolCallId: 't', toolName: 'bash', arguments: { command } }
  observer.record('Rip\x1b[31mley', 's', event('tool.execution_start', call))
  await until(() => diagnostics.length)
  assert.match(diagnostics[0].message, /^Ripley has been running `bash: ls\]0;title1mgnp\.exe more`/)
})

describe('standard capture', () => {
  test('leaves out payloads that only repeat others, without reading them', async (t) => {
    const { observer, record, log } = observe(t)
    let reads = 0
    const data = Object.defineProperty({ messageId: 'm' }, 'deltaContent', {
      enumerable: true,
      get: () => reads++,
    })
    record(event('assistant.message_delta', data))
    await observer.flush()
    assert.deepEqual([readEvents(log)[0].data, reads], [{ messageId: 'm' }, 0])
  })
})

describe('metadata capture', () => {
  test('keeps nothing of an event type or a field that it does not know', async (t) => {
    const { observer, record, log } = observe(t, { capture: 'metadata' })
    record(event('brand.new', { model: 'private', pin: 1234 }, { note: 'private' }))
    record(event('brand.new', 'private'))
    record(usage({ note: 'private', apiCallId: { nested: 'private' }, copilotUsage: 'private' }))
    await observer.flush()
    assert.deepEqual(pluck(readEvents(log), 'data'), [{}, {}, usage().data])
    assert.doesNotMatch(fs.readFileSync(log, 'utf8'), /private/)
  })

  test('keeps no prompt, argument, output or path of any recording', async (t) => {
    const { observer, log } = observe(t, { capture: 'metadata' })
    for (const name of recordings.names) recordings.feed(name, observer)
    await observer.close()
    const texts = new Set(fs.readFileSync(log, 'utf8').match(/"(?:[^"\\]|\\.)*"/g))
    // Names and ids have no spaces or slashes, save the display name of a built-in agent.
    for (const text of texts) assert.doesNotMatch(text, /[ /[]/)
  })
})
