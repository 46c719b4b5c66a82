//! Gives every name in the code a model's prefix, so that none can meet a name or a macro of the code around it.

/// The words of C and of its library that the code may use.
const STANDARD: &str = "break case char const continue default do double else enum for if int long return sizeof static \
                        struct switch typedef unsigned void volatile while DBL_EPSILON DBL_MAX DBL_MIN HUGE_VAL NAN ceil \
                        cos erfc exp expm1 fabs floor fmax fmin fmod hypot isfinite isinf isnan log log1p nextafter pow sin sqrt";

/// The code with `PREFIX__` before each name that is neither standard nor public. Comments and directives stay.
pub fn prefixed(mut code: &str, prefix: &str, public: &[String]) -> String {
    let kept = Vec::from_iter(STANDARD.split(' ').chain(public.iter().map(String::as_str)));
    let (is_word, mut text) = (|c: char| c.is_ascii_alphanumeric() || c == '_', String::with_capacity(code.len()));
    while let Some(first) = code.chars().next() {
        let end = match first {
            '/' if code.starts_with("/*") => code.find("*/"),
            '#' => code.find('\n'),
            _ if is_word(first) => code.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let (token, rest) = code.split_at(end.unwrap_or(code.len()));
        if first.is_ascii_alphabetic() && !kept.contains(&token) {
            text.extend([prefix, "__"]);
        }
        text.push_str(token);
        code = rest;
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_names_of_the_code_itself_get_the_prefix() {
        let code = "#if F_N < 2\n/* a sum */ double f_predict(int n) { return fabs(n * 1.5e-9) + s.sum_1; }";
        assert_eq!(
            super::prefixed(code, "f", &["f_predict".into()]),
            "#if F_N < 2\n/* a sum */ double f_predict(int f__n) { return fabs(f__n * 1.5e-9) + f__s.f__sum_1; }"
        );
    }
}
