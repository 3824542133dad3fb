'use strict'

// A real terminal: tmux, on a socket of its own.

const { execFileSync } = require('node:child_process')
const path = require('node:path')
const { environment } = require('./environment.js')
const { needs } = require('./needs.js')
const { scratch, until } = require('./observer.js')

const needsTmux = needs('tmux', '-V')

/** Runs Node with `args`, and then prints `exit CODE`. It is closed when the test `t` ends. */
function terminal(t, args, { columns = 80, rows = 24, env = {} } = {}) {
  const cwd = scratch()
  const tmux = (...words) =>
    execFileSync('tmux', ['-u', '-f', '/dev/null', '-S', path.join(cwd, 's'), ...words], {
      cwd,
      encoding: 'utf8',
      env: environment(env),
    })
  const script = 'trap : INT; "$@"; echo "exit $?"; read line'
  tmux('new-session', '-d', '-x', columns, '-y', rows, 'sh', '-c', script, 'sh', process.execPath, ...args)
  t.after(() => tmux('kill-server'))

  /** All that it shows, and what has scrolled away. */
  const text = (...flags) => tmux('capture-pane', '-p', '-S', '-', ...flags).trimEnd()
  return {
    text,
    /** Resolves to the text, once that matches. */
    shows: (pattern) =>
      until(() => [text()].find((shown) => pattern.test(shown))).catch(() => {
        throw new Error(`the terminal never showed ${pattern}:\n${text()}`)
      }),
    press: (key) => tmux('send-keys', key),
    resize: (width, height) => tmux('resize-window', '-x', width, '-y', height),
    /** Whether the cursor shows and lines wrap. */
    isRestored: () => tmux('display-message', '-p', '#{cursor_flag}#{wrap_flag}').trim() === '11',
  }
}

module.exports = { needsTmux, terminal }
