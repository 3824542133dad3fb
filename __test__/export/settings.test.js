'use strict'

const assert = require('node:assert/strict')
const { describe, test } = require('node:test')
const { run } = require('../support/command.js')
const { said } = require('../support/host.js')
const { event, observe, until, usage } = require('../support/observer.js')
const { project } = require('../support/project.js')
const { certificate, receiver, udpReceiver } = require('../support/receivers.js')
const { recordings } = require('../support/recordings.js')

const send = (flags, env, cwd) => run(['export', recordings.write('credits'), ...flags], { env, cwd })

describe('OTEL_SDK_DISABLED', () => {
  test('stops OTLP alone', async (t) => {
    const [otlp, hook] = [await receiver(t), await receiver(t)]
    const main = async (given) => {
      const observer = createObserver({ export: given })
      observer.record('Ripley', 's', usage())
      say((await observer.close()).health.undeliveredOtlp)
    }
    const argument = { otlp: otlp.url, webhook: `${hook.url}/hook` }
    assert.deepEqual(await said(main, { argument, env: { OTEL_SDK_DISABLED: 'TRUE' } }), [0])
    assert.deepEqual([otlp.requests, hook.items().map(({ kind }) => kind)], [[], ['summary']])
  })

  test('is named by the command, and only `true` counts', async (t) => {
    const server = await receiver(t)
    const { stdout, stderr } = await send(['--otlp', server.url], { OTEL_SDK_DISABLED: 'true' })
    assert.deepEqual([stdout, server.requests], ['', []])
    assert.match(stderr, /OTEL_SDK_DISABLED is true, so nothing is sent/)
    const other = await send(['--otlp', server.url], { OTEL_SDK_DISABLED: '1' })
    assert.match(other.stderr, /OTEL_SDK_DISABLED is ignored: expected true or false/)
    assert.ok(server.spans().length > 0)
  })
})

test('a protocol that is not spoken is named once, and protobuf is sent', async (t) => {
  for (const [name, protocol, complaints] of [
    ['OTEL_EXPORTER_OTLP_PROTOCOL', 'grpc', 1],
    ['OTEL_EXPORTER_OTLP_PROTOCOL', 'http/json', 1],
    ['OTEL_EXPORTER_OTLP_METRICS_PROTOCOL', 'thrift', 1],
    ['OTEL_EXPORTER_OTLP_PROTOCOL', 'HTTP/protobuf', 0],
  ]) {
    const server = await receiver(t)
    const { stderr } = await send(['--otlp', server.url], { [name]: protocol })
    assert.equal(stderr.split(`${name} is ignored`).length - 1, complaints, stderr)
    assert.ok(server.costs().length > 0)
  }
})

describe('a certificate that a variable names', { concurrency: 2 }, () => {
  const authority = certificate({ name: 'authority', isAuthority: true })
  const issued = certificate({ issuer: authority })
  const sendTrusting = (pem, variable, flags) =>
    send(flags, { [variable]: 'roots.pem' }, project({ 'roots.pem': pem }))

  for (const variable of ['OTEL_EXPORTER_OTLP_CERTIFICATE', 'NODE_EXTRA_CA_CERTS']) {
    test(`in ${variable} is trusted, and no other is`, async (t) => {
      const server = await receiver(t, undefined, issued)
      const stranger = certificate({ name: 'stranger', isAuthority: true }).cert
      assert.equal((await sendTrusting(stranger, variable, ['--otlp', server.url])).code, 1)
      assert.deepEqual(server.requests, [])
      assert.equal((await sendTrusting(stranger + authority.cert, variable, ['--otlp', server.url])).code, 0)
      assert.ok(server.spans().length > 0 && server.costs().length > 0)
    })
  }

  test('holds only for the receivers that the variable is about', async (t) => {
    const server = await receiver(t, undefined, issued)
    const hook = ['--webhook', `${server.url}/hook`]
    assert.equal((await sendTrusting(authority.cert, 'OTEL_EXPORTER_OTLP_CERTIFICATE', hook)).code, 1)
    assert.equal((await sendTrusting(authority.cert, 'NODE_EXTRA_CA_CERTS', hook)).code, 0)
    await sendTrusting(authority.cert, 'OTEL_EXPORTER_OTLP_TRACES_CERTIFICATE', ['--otlp', server.url])
    assert.deepEqual([server.spans().length > 0, server.points()], [true, []])
  })

  test("may be the server's own, marked as an authority's, while its address and dates hold", async (t) => {
    const codeFor = async (options, trusted) => {
      const tls = certificate({ isAuthority: true, ...options })
      const { url } = await receiver(t, undefined, tls)
      return (await sendTrusting(trusted ?? tls.cert, 'OTEL_EXPORTER_OTLP_CERTIFICATE', ['--otlp', url])).code
    }
    assert.equal(await codeFor({}), 0)
    assert.equal(await codeFor({}, certificate({ isAuthority: true }).cert), 1)
    assert.equal(await codeFor({ address: '7f000002' }), 1)
    assert.equal(await codeFor({ lastYear: 2021 }), 1)
  })

  test("is named when its file can't be used", async (t) => {
    const { url } = await receiver(t, undefined, issued)
    const variable = 'OTEL_EXPORTER_OTLP_CERTIFICATE'
    const noPem = await sendTrusting('text', variable, ['--otlp', url])
    assert.match(noPem.stderr, /CERTIFICATE is ignored: .*PEM/)
    const noFile = await send(['--otlp', url], { [variable]: 'no.pem' })
    assert.match(noFile.stderr, /CERTIFICATE is ignored: .*read/)
  })
})

describe('gen_ai.provider.name', () => {
  const providerOf = ({ attributes }) => attributes['gen_ai.provider.name']
  const own = (fields) => ({ isByok: true, apiEndpoint: '/chat/completions', ...fields })
  const calls = [
    [{ isByok: false, apiEndpoint: '/v1/messages' }, 'github'],
    [{ copilotUsage: { totalNanoAiu: 1e9 } }, 'github'],
    [own({}), 'openai'],
    [own({ apiEndpoint: '/v1/messages' }), 'anthropic'],
    [own({ modelProvider: 'other', providerType: 'azure' }), 'azure.ai.openai'],
    [own({ modelProvider: 'ollama', providerType: 'openai' }), 'ollama'],
    [own({ modelProvider: 'xAI' }), 'x_ai'],
    [{}, undefined],
  ]

  for (const capture of ['standard', 'metadata']) {
    test(`names who served each call and compaction under \`${capture}\`, and is absent where unknown`, async (t) => {
      const [server, statsd] = [await receiver(t), await udpReceiver(t)]
      const { observer } = observe(t, { capture, export: { otlp: server.url, statsd: statsd.address } })
      const compaction = () => event('session.compaction_complete', { compactionTokensUsed: usage().data })
      calls.forEach(([data], index) => {
        observer.record(`a${index}`, `s${index}`, usage(data))
        observer.record(`a${index}`, `s${index}`, compaction())
      })
      await observer.close()
      const chats = server.spans().filter(({ name }) => name.startsWith('chat '))
      const tokens = server.points().filter(({ name }) => name.endsWith('.usage.output_tokens'))
      calls.forEach(([, expected], index) => {
        const items = [...chats, ...tokens].filter(
          ({ attributes }) => attributes['gen_ai.agent.name'] === `a${index}`,
        )
        assert.deepEqual(new Set(items.map(providerOf)), new Set([expected]), `call ${index}`)
      })
      await until(() => statsd.lines().includes('squad.calls.a2.gpt-4_1:2|c'))
    })
  }
})
