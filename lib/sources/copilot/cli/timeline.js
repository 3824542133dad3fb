'use strict'

// Messages in the Copilot CLI's timeline, which the user sees and the model doesn't.

/** What the CLI would take for Markdown. `~$1` and `snake_case` are safe, and `-p` would print their backslashes. */
const MARKUP = /[\\`*[<]|~(?!\$)|(?<![\p{L}\p{N}])_|_(?![\p{L}\p{N}])|&(?=[\w#]+;)/gu

class Timeline {
  /** @type {(session: any) => void} */
  open = () => {}
  /** Settles with the session once all messages so far have been sent. @type {Promise<any>} */
  sent = new Promise((resolve) => (this.open = resolve))

  /** @param {string} text */
  warn(text) {
    // The level `error` would count as a failure of the session.
    this.#send(text.replace(MARKUP, '\\$&'), { level: 'warning' })
  }

  /** @param {string} table whole lines */
  show(table) {
    // A name could end a fence of three backticks, so this one has more than the table has in all.
    const fence = '`'.repeat(table.split('`').length + 2)
    this.#send(`${fence}text\n${table}${fence}`, { ephemeral: true })
  }

  /** @param {string} markdown @param {object} options */
  #send(markdown, options) {
    this.sent = this.sent.then(async (session) => {
      await session.log(markdown, options).catch(console.error)
      return session
    })
  }
}

module.exports = { Timeline }
