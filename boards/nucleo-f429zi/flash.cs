// The STM32F429's flash controller. Renode's own erases the wrong sector in bank 2.
using Antmicro.Renode.Core;
using Antmicro.Renode.Peripherals.Memory;

namespace Antmicro.Renode.Peripherals.MTD
{
    public class StrictF4Flash : StrictFlash, Bus.IBytePeripheral
    {
        public StrictF4Flash(IMachine machine, MappedMemory flash) : base(machine, flash, 0x08000000, 4, hasEcc: false)
        {
        }

        public override long Size => 0x400;

        // ST's HAL sets the wait states with a byte.
        public byte ReadByte(long offset) => (byte)(ReadDoubleWord(offset & ~3) >> 8 * (int)(offset & 3));

        public void WriteByte(long offset, byte value) => access = offset == AccessRegister ? access & ~0xFFu | value : access;

        protected override bool Unlocked => (control & Lock) == 0;

        protected override bool MayProgram(int offset) => (control & 0x303) == (WordsAtATime | Programming);

        protected override void ResetRegisters()
        {
            control = Lock;
            access = lastKey = 0;
        }

        protected override uint Read(long offset) => offset switch
        {
            AccessRegister => access,
            StatusRegister => Powered ? 0 : Busy,
            ControlRegister => control,
            _ => 0
        };

        protected override void Write(long offset, uint value)
        {
            if(offset == AccessRegister)
            {
                access = value;
            }
            else if(offset == KeyRegister)
            {
                if(Unlocked || value != (lastKey == FirstKey ? SecondKey : FirstKey))
                {
                    Violation("a wrong or needless key locks the controller until the next reset");
                }
                else if(value == SecondKey)
                {
                    control &= ~Lock;
                }
                lastKey = value;
            }
            else if(offset == ControlRegister && Unlocked)
            {
                control = value & ~Start;
                if((value & (Start | SectorErase)) == (Start | SectorErase))
                {
                    EraseSector((int)(value >> 3) & 31);
                }
            }
        }

        private void EraseSector(int number)
        {
            var sector = number % 16;
            if(sector > 11)
            {
                Violation($"there is no sector number {number}");
                return;
            }
            var (offset, size) = sector < 4 ? (sector * 16, 16) : sector == 4 ? (64, 64) : ((sector - 4) * 128, 128);
            Erase((number / 16 * 1024 + offset) * 1024, size * 1024);
        }

        private uint control = Lock, access, lastKey;

        private const long AccessRegister = 0x00, KeyRegister = 0x04, StatusRegister = 0x0C, ControlRegister = 0x10;
        private const uint Programming = 1, SectorErase = 2, WordsAtATime = 0x200, Start = 1 << 16, Lock = 1u << 31;
        private const uint Busy = 1 << 16, FirstKey = 0x45670123, SecondKey = 0xCDEF89AB;
    }
}
