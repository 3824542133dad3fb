//! What colour means. Only the terminal's own palette is used, so that it suits light and dark themes.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Style {
    #[default]
    Plain,
    Color,
}

impl Style {
    pub fn new(has_color: bool) -> Self {
        if has_color { Self::Color } else { Self::Plain }
    }
}

/// A tone only adds emphasis to the words, so no information is lost in [`Style::Plain`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Normal,
    Dim,
    Bold,
    Good,
    Warn,
    Bad,
    Accent,
    Blue,
    Magenta,
}

impl Tone {
    /// The parameter of its "select graphic rendition" sequence.
    pub(super) fn code(self) -> Option<u8> {
        Some(match self {
            Self::Normal => return None,
            Self::Bold => 1,
            Self::Dim => 2,
            Self::Bad => 31,
            Self::Good => 32,
            Self::Warn => 33,
            Self::Blue => 34,
            Self::Magenta => 35,
            Self::Accent => 36,
        })
    }
}
