'use strict'

// Secrets as real tools print them and as payloads hold them. The table of text forms is in crates/redact/src/corpus.

const assert = require('node:assert/strict')
const { spawnSync } = require('node:child_process')
const crypto = require('node:crypto')
const fs = require('node:fs')
const path = require('node:path')
const { test } = require('node:test')
const { run } = require('../support/command.js')
const { logFile } = require('../support/logs.js')
const { onUnix } = require('../support/needs.js')
const { event, observe, readEvents } = require('../support/observer.js')
const { project } = require('../support/project.js')
const { jsonLines } = require('../support/values.js')

const SECRET = crypto
  .createHash('sha256')
  .update('a seed')
  .digest('base64url')
  .replace(/[-_]/g, '')
  .slice(0, 24)
const leaks = (text, secret = SECRET) =>
  Array.from({ length: secret.length - 7 }, (_, at) => secret.slice(at, at + 8)).some((part) =>
    text.includes(part),
  )

/** Each of `payloads` as the default log holds it. */
async function logged(t, payloads) {
  const { observer, record, log } = observe(t)
  for (const each of payloads) record(event('tool.execution_start', { arguments: each }))
  await observer.close()
  return readEvents(log).map(({ data }) => data.arguments)
}

const COMMANDS = [
  'grep --color=always -n -i pass .env /dev/null',
  `grep --color=always ${SECRET.slice(9, 12)} .env`,
  'grep --color=always -n -H -A1 DB_ pod.yaml',
  'cat -n pod.yaml',
  'jq -C . pod.json',
  'jq -C -c -S . pod.json',
  'jq -r ".env[] | [.name, .value] | @tsv" pod.json',
  'jq -r ".env[] | [.name, .value] | @csv" pod.json',
  'jq -C . pod.json | jq -R -s .',
  'git diff --no-index --color=always empty .env',
  'git diff --no-index --color=always empty pod.yaml',
  'git diff --no-index --word-diff=color old.env .env',
  'diff --color=always old.env .env',
  'column -t -s = .env',
  'set -a; . ./.env; env | grep ^DB_',
  'set -a; . ./.env; export -p | grep DB_',
  `"${process.execPath}" -e 'console.table(require("./pod.json").env)'`,
  `FORCE_COLOR=1 "${process.execPath}" -p 'require("./pod.json")'`,
]

for (const command of COMMANDS) {
  const name = command.replace(process.execPath, 'node')
  test(`the log holds no secret from the output of ${name}`, onUnix, async (t) => {
    const env = [
      { name: 'DB_PASSWORD', value: SECRET },
      { name: 'DB_HOST', value: 'localhost' },
    ]
    const cwd = project({
      empty: '',
      'old.env': 'DB_PASSWORD=\nDB_HOST=localhost\n',
      '.env': env.map((each) => `${each.name}=${each.value}\n`).join(''),
      'pod.json': JSON.stringify({ env }),
      'pod.yaml': `env:\n${env.map((each) => `  - name: ${each.name}\n    value: ${each.value}\n`).join('')}`,
    })
    const options = { cwd, env: { PATH: process.env.PATH }, encoding: 'utf8' }
    const { stdout, stderr } = spawnSync('sh', ['-c', command], options)
    if (/not found|unrecognized option/.test(stderr)) return t.skip(stderr.trim())
    assert.ok(leaks(stdout), stderr)

    const [kept] = await logged(t, [stdout])
    assert.equal(leaks(kept), false, kept)
    assert.equal(kept.includes('localhost'), stdout.includes('localhost'), kept)
  })
}

test('a private key is masked in base64 at any offset, wrapped or not, and without its first line', async (t) => {
  const texts = []
  for (const [kind, type, options] of [
    ['rsa', 'pkcs1', { modulusLength: 1024 }],
    ['rsa', 'pkcs8', { modulusLength: 1024 }],
    ['ec', 'sec1', { namedCurve: 'P-256' }],
    ['ec', 'pkcs8', { namedCurve: 'P-256' }],
    ['ed25519', 'pkcs8'],
  ]) {
    const { privateKey } = crypto.generateKeyPairSync(kind, options)
    const pem = privateKey.export({ type, format: 'pem' })
    const encoded = ['', ' ', '  '].map((start) => Buffer.from(start + pem).toString('base64'))
    const der = privateKey.export({ type, format: 'der' }).toString('base64')
    const wrapped = encoded.map((text) => text.match(/.{1,76}/g).join('\n'))
    texts.push(...encoded, ...wrapped, der, pem.slice(pem.indexOf('\n') + 1).trim())
  }
  const framed = texts.map((text) => `It reads:\n${text}\nThat is all.`)
  assert.deepEqual(new Set(await logged(t, framed)), new Set(['It reads:\n[redacted]\nThat is all.']))
})

const structured = (secret) => [
  {
    env: [
      { name: 'DB_PASSWORD', value: secret },
      { name: 'DB_HOST', value: 'localhost' },
    ],
  },
  { Value: secret, Type: 'SecureString', Name: '/prod/db/password' },
  { key: 'STRIPE_SECRET_KEY_LIVE', value: secret },
  { STRIPE_SECRET_KEY_LIVE: secret, API_KEYS: [secret], secrets: { stripe: secret } },
  { db_password: { sensitive: true, value: secret } },
  {
    headers: [
      ['X-Api-Key', secret],
      ['Accept', 'text/plain'],
    ],
  },
  { argv: ['mysql', '-uroot', `-p${secret}`, 'app'] },
  { argv: ['docker', 'login', '-u', 'bob', '-p', secret, 'r.example'] },
  { argv: ['aws', 'configure', 'set', 'aws_secret_access_key', secret] },
  { argv: ['deploy', '--retries', 3, '--password', secret, '--verbose'] },
  { argv: ['sh', '-c', `TOKEN=${secret} make all`] },
  { args: ['-u', `bob:${secret}`, 'https://x.example'], command: '/usr/bin/curl' },
  { command: 'redis-cli', args: ['-a', secret, 'ping'] },
]

const ORDINARY = [
  { dependencies: { jsonwebtoken: '^9.0.2', cookie: '0.7.1' } },
  { name: 'LOG_LEVEL', value: 'debug2' },
  { key: 'Enter', token: '$TOKEN', max_tokens: 4096, tokenUrl: 'https://x.example/oauth2/token' },
  { argv: ['mkdir', '-p', 'build/output2024'] },
  { required: ['api_key', 'region', 'password', 'username'] },
]

test('a payload loses the secrets that its other fields or items name, and nothing else', async (t) => {
  const given = [...structured(SECRET), { password: 48151623 }, ...ORDINARY]
  const expected = [...structured('[redacted]'), { password: '[redacted]' }, ...ORDINARY]
  assert.deepEqual(await logged(t, given), expected)

  const log = logFile(given.map((each) => ['tool.execution_start', { toolName: 'run', arguments: each }]))
  for (const args of [
    ['replay', '--json', '--speed', 'max'],
    ['export', '--capture', 'standard', '-o', '-'],
  ]) {
    const printed = jsonLines((await run([...args, log])).stdout).map(({ data }) => data.arguments)
    assert.deepEqual(printed, expected)
  }
  assert.equal(leaks((await run(['timeline', log, '--json'])).stdout), false)
})

test('lockfiles survive whole', async (t) => {
  const { observer, log } = observe(t, { capture: 'full' })
  const texts = ['package-lock.json', 'Cargo.lock'].map((name) =>
    fs.readFileSync(path.join(__dirname, '..', '..', name), 'utf8'),
  )
  observer.record('Ripley', 's', event('custom', { texts, parsed: JSON.parse(texts[0]) }))
  await observer.close()
  assert.doesNotMatch(fs.readFileSync(log, 'utf8'), /\[redacted\]/)
})
