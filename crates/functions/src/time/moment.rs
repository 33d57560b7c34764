//! Timestamps, in the Gregorian calendar at a fixed offset from UTC.

use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

const NANOS: i128 = 1_000_000_000;
const DAY: i64 = 86_400;
/// The days from 1 March of the year zero to the Unix epoch, and in 400 years.
const EPOCH_DAY: i64 = 719_468;
const ERA_DAYS: i64 = 146_097;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Moment {
    pub year: i64,
    pub month: i64,
    pub day: i64,
    pub hour: i64,
    pub minute: i64,
    pub second: i64,
    nanosecond: i64,
    /// Minutes east of UTC.
    pub offset: i64,
}

/// The peers read timestamps in three slightly different ways.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dialect {
    Rfc3339,
    /// Also a one-digit hour, a decimal comma and an offset of a whole day.
    Lenient,
    /// Also other one-digit fields, a date alone, and a time in UTC after spaces.
    Yaml,
}

struct Scanner<'a>(&'a str);

impl Scanner<'_> {
    fn eat(&mut self, any_of: &[char]) -> Option<()> {
        self.0.strip_prefix(any_of).map(|rest| self.0 = rest)
    }

    fn number(&mut self, least: usize, most: usize) -> Option<i64> {
        let (digits, rest) =
            self.0.split_at(self.0.bytes().take(most).take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        digits.parse().ok().filter(|_| digits.len() >= least)
    }

    fn field(&mut self, separator: char, least: usize) -> Option<i64> {
        self.eat(&[separator])?;
        self.number(least, 2)
    }

    fn nanoseconds(&mut self) -> Option<i64> {
        let digits = self.0.bytes().take(9).take_while(u8::is_ascii_digit).count();
        let nanoseconds = self.number(1, 9)? * 10i64.pow(9 - digits as u32);
        self.0 = self.0.trim_start_matches(|c: char| c.is_ascii_digit());
        Some(nanoseconds)
    }

    fn offset(&mut self, slack: i64) -> Option<i64> {
        if self.eat(&['Z']).is_some() {
            return Some(0);
        }
        let sign = self.eat(&['+']).map(|()| 1).or_else(|| self.eat(&['-']).map(|()| -1))?;
        let (hours, minutes) = (self.number(2, 2)?, self.field(':', 2)?);
        (hours < 24 + slack && minutes < 60 + slack).then_some(sign * (hours * 60 + minutes))
    }
}

impl Moment {
    pub fn parse(text: &str, dialect: Dialect) -> Option<Self> {
        let (is_strict, is_yaml) = (dialect == Dialect::Rfc3339, dialect == Dialect::Yaml);
        let least = if is_yaml { 1 } else { 2 };
        let mut scanner = Scanner(text);
        let (year, month, day) =
            (scanner.number(4, 4)?, scanner.field('-', least)?, scanner.field('-', least)?);
        let mut moment = Self { year, month, day, ..Self::default() };
        if !is_yaml || !scanner.0.is_empty() {
            let is_zoneless = is_yaml && scanner.0.starts_with(' ');
            if is_zoneless {
                scanner.0 = scanner.0.trim_start_matches(' ');
            } else {
                scanner.eat(if is_yaml { &['T', 't'] } else { &['T'] })?;
            }
            moment.hour = scanner.number(if is_strict { 2 } else { 1 }, 2)?;
            moment.minute = scanner.field(':', least)?;
            moment.second = scanner.field(':', least)?;
            if scanner.eat(if is_strict { &['.'] } else { &['.', ','] }).is_some() {
                moment.nanosecond = scanner.nanoseconds()?;
            }
            moment.offset = if is_zoneless { 0 } else { scanner.offset(i64::from(!is_strict))? };
        }
        // A field out of range carries into the next, and so does not survive the round trip.
        let fields = |m: Self| (m.year, m.month, m.day, m.hour, m.minute, m.second);
        Some(moment).filter(|moment| scanner.0.is_empty() && fields(moment.plus(0)) == fields(*moment))
    }

    pub fn utc(time: SystemTime) -> Self {
        Self::at(time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128, 0)
    }

    /// Years that start in March put the leap day last.
    fn days_since_epoch(&self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
        year * 365 + leap_days + (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1 - EPOCH_DAY
    }

    /// From zero for Sunday.
    pub fn weekday(&self) -> usize {
        (self.days_since_epoch() + 4).rem_euclid(7) as usize
    }

    /// Nanoseconds since the Unix epoch.
    pub fn instant(&self) -> i128 {
        let seconds =
            self.days_since_epoch() * DAY + self.hour * 3600 + (self.minute - self.offset) * 60 + self.second;
        i128::from(seconds) * NANOS + i128::from(self.nanosecond)
    }

    pub fn plus(&self, nanoseconds: i64) -> Self {
        Self::at(self.instant() + i128::from(nanoseconds), self.offset)
    }

    fn at(instant: i128, offset: i64) -> Self {
        let seconds = instant.div_euclid(NANOS) as i64 + offset * 60;
        let (days, time) = (seconds.div_euclid(DAY) + EPOCH_DAY, seconds.rem_euclid(DAY));
        let era_day = days.rem_euclid(ERA_DAYS);
        let era_year = (era_day - era_day / 1460 + era_day / 36_524 - era_day / (ERA_DAYS - 1)) / 365;
        let year_day = era_day - (365 * era_year + era_year / 4 - era_year / 100);
        let months_after_march = (5 * year_day + 2) / 153;
        Self {
            year: days.div_euclid(ERA_DAYS) * 400 + era_year + i64::from(months_after_march >= 10),
            month: (months_after_march + 2) % 12 + 1,
            day: year_day - (153 * months_after_march + 2) / 5 + 1,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
            nanosecond: instant.rem_euclid(NANOS) as i64,
            offset,
        }
    }

    /// Such as `+05:30`, with `separator` for the colon.
    pub fn zone(&self, separator: &str) -> String {
        let sign = if self.offset < 0 { '-' } else { '+' };
        format!("{sign}{:02}{separator}{:02}", self.offset.abs() / 60, self.offset.abs() % 60)
    }
}

/// RFC 3339, in whole seconds.
impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { year, month, day, hour, minute, second, .. } = self;
        let sign = if *year < 0 { "-" } else { "" };
        let zone = if self.offset == 0 { "Z" } else { &self.zone(":") };
        write!(f, "{sign}{:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{zone}", year.abs())
    }
}
