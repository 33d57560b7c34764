//! The names of calls, which are most of what tells the two protocols apart.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    V5 = 5,
    V6 = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Schema,
    ValidateProvider,
    Configure,
    ValidateResource,
    ValidateData,
    Upgrade,
    Read,
    ReadData,
    Plan,
    Apply,
    Import,
    List,
    CallFunction,
    Stop,
}

impl Protocol {
    pub fn from_number(number: u8) -> Option<Self> {
        [Self::V5, Self::V6].into_iter().find(|protocol| *protocol as u8 == number)
    }

    pub fn path(self, method: Method) -> &'static str {
        macro_rules! named {
            ($both:literal) => {
                named!($both, $both)
            };
            ($five:literal, $six:literal) => {
                match self {
                    Self::V5 => concat!("/tfplugin5.Provider/", $five),
                    Self::V6 => concat!("/tfplugin6.Provider/", $six),
                }
            };
        }
        match method {
            Method::Schema => named!("GetSchema", "GetProviderSchema"),
            Method::ValidateProvider => named!("PrepareProviderConfig", "ValidateProviderConfig"),
            Method::Configure => named!("Configure", "ConfigureProvider"),
            Method::ValidateResource => named!("ValidateResourceTypeConfig", "ValidateResourceConfig"),
            Method::ValidateData => named!("ValidateDataSourceConfig", "ValidateDataResourceConfig"),
            Method::Upgrade => named!("UpgradeResourceState"),
            Method::Read => named!("ReadResource"),
            Method::ReadData => named!("ReadDataSource"),
            Method::Plan => named!("PlanResourceChange"),
            Method::Apply => named!("ApplyResourceChange"),
            Method::Import => named!("ImportResourceState"),
            Method::List => named!("ListResource"),
            Method::CallFunction => named!("CallFunction"),
            Method::Stop => named!("Stop", "StopProvider"),
        }
    }
}
