// Feeds Renode's own sensor models. Few of them keep time, so that is done here. It reaches into their private parts, which
// is safe only because Renode's version is fixed.
using System;
using System.Collections.Generic;
using System.Linq;
using System.Reflection;
using Antmicro.Renode.Core;
using Antmicro.Renode.Core.Structure;
using Antmicro.Renode.Peripherals.Analog;
using Antmicro.Renode.Peripherals.I2C;
using Antmicro.Renode.Peripherals.Sensor;
using Antmicro.Renode.Peripherals.Sensors;
using Antmicro.Renode.Peripherals.Sound;

namespace Antmicro.Renode.Peripherals.Nnrig
{
    public static class StockSensors
    {
        // Those whose kind ends in "-timed" cannot tell their rate, so a file must.
        public static string KindOf(IPeripheral part) => part switch
        {
            NRF52840_PDM or NRF52840_I2S => "sound",
            LIS2DW12 or LSM9DS1_IMU or ADXL345 or ICM20948 => "acceleration",
            STM32_ADC or STM32_ADC_Common or IADC => "voltage-timed",
            _ when Axis(part, 0) != null => "acceleration-timed",
            ITemperatureSensor => "temperature-timed",
            _ => null
        };

        public static Feed FeedOf(IMachine machine, IPeripheral part)
        {
            return feeds.TryGetValue(part, out var feed) ? feed : feeds[part] = part switch
            {
                NRF52840_PDM pdm => StockMicrophone.Of(machine, pdm),
                NRF52840_I2S i2s => StockMicrophone.Of(machine, i2s),
                LIS2DW12 chip => Replace(machine, chip, new Lis2dw12(machine, chip, chip.Interrupt1, chip.Interrupt2)),
                LSM9DS1_IMU or ADXL345 or ICM20948 => Replace(machine, part, new StockAccelerometer(machine, (II2CPeripheral)part)),
                _ => Held(machine, part)
            };
        }

        public static T Get<T>(object owner, string name) => (T)Member(owner, name);

        public static void Call(object owner, string name)
        {
            owner.GetType().GetMethod(name, Any).Invoke(owner, Any | BindingFlags.DoNotWrapExceptions, null, null, null);
        }

        public static void SetAxis(IPeripheral part, int axis, double value)
        {
            try
            {
                Axis(part, axis).SetValue(part, Convert.ChangeType(value, Axis(part, axis).PropertyType));
            }
            catch(TargetInvocationException)
            {
                // It is beyond the sensor's range, so the last value stays.
            }
        }

        private static object Member(object owner, string name)
        {
            for(var type = owner.GetType(); ; type = type.BaseType)
            {
                if(type.GetMember(name, Any).FirstOrDefault() is MemberInfo member)
                {
                    return member is FieldInfo field ? field.GetValue(owner) : ((PropertyInfo)member).GetValue(owner);
                }
            }
        }

        private static PropertyInfo Axis(IPeripheral part, int axis)
        {
            var names = new[] { "Acceleration", "DefaultAcceleration" }.Select(stem => stem + "XYZ"[axis]);
            return names.Select(name => part.GetType().GetProperty(name)).FirstOrDefault(property => property?.SetMethod?.IsPublic == true);
        }

        // Its controller talks to the other from now on.
        private static Feed Replace<T>(IMachine machine, IPeripheral part, T other) where T : II2CPeripheral, ISensorPart
        {
            foreach(var controller in machine.GetParentPeripherals(part).OfType<SimpleContainerBase<II2CPeripheral>>())
            {
                var devices = Get<Dictionary<int, II2CPeripheral>>(controller, "ChildCollection");
                devices.Where(device => device.Value == part).ToList().ForEach(device => devices[device.Key] = controller is Part ? other : new SlowI2cDevice(other));
            }
            return other.Feed;
        }

        // The sensor senses each row for as long as it lasts.
        private static Feed Held(IMachine machine, IPeripheral part)
        {
            var feed = new Feed(part, KindOf(part).Split('-')[0]);
            var sampler = new Sampler(machine, seconds => Show(part, feed, seconds));
            feed.Loaded += () =>
            {
                sampler.Run(0);
                sampler.Run(feed.Rate);
                Show(part, feed, Journal.Seconds);
            };
            return feed;
        }

        private static void Show(IPeripheral part, Feed feed, double seconds)
        {
            feed.Advance(seconds, feed.Rate);
            feed.Unit = feed.Resolution = feed.Kind != "voltage" ? 0.001 : (feed.IsSound ? 2 : Supply) / 4096;
            double Volts(int input) => Math.Clamp(feed.IsSound ? (feed[input] + 1) * Supply / 2 : feed[input], 0, Supply);
            void ForEach(int count, Action<int> action) => Enumerable.Range(0, count).ToList().ForEach(action);
            switch(part)
            {
            case STM32_ADC adc: ForEach(STM32_ADC.NumberOfChannels, input => Hold(adc, input, (uint)Math.Min(Math.Round(Volts(input) / Supply * 4096), 4095))); break;
            case STM32_ADC_Common adc: ForEach(Get<int>(adc, "ChannelCount"), input => adc.SetDefaultValue((decimal)(1000 * Volts(input)), input)); break;
            case IADC adc: ForEach(adc.ADCChannelCount, input => adc.SetADCValue(input, (uint)(1e6 * Volts(input)))); break;
            case not null when feed.Kind == "acceleration": ForEach(3, axis => SetAxis(part, axis, feed[axis])); break;
            case ITemperatureSensor sensor: sensor.Temperature = (decimal)feed[0]; break;
            }
        }

        private static void Hold(STM32_ADC adc, int input, uint counts) => adc.FeedSample(counts, (uint)input, repeat: -1);

        private static readonly Dictionary<IPeripheral, Feed> feeds = new Dictionary<IPeripheral, Feed>();

        private const double Supply = 3.3;
        private const BindingFlags Any = BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic;
    }
}
